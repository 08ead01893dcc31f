/** What is wrong with one field of an answer. */
export interface Misfit {
  /** The call whose edit it is in. Undefined in a question's value. */
  callIndex: number | undefined;
  /** Such as `items[0].sku`. Empty for the whole. */
  path: string;
  /** The keys and indexes of that path. */
  steps: string[];
  /** Completes "The field ...". */
  fault: string;
}

const ARGUMENT = String.raw`(?:value|decisions\[(\d+)\]\.params)`;
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const IN_FIELD = new RegExp(String.raw`^In ${ARGUMENT}, the field ((?:${QUOTED}|[^\s"])+) (.+)$`, 's');
const IN_WHOLE = new RegExp(`^${ARGUMENT}() (.+)$`, 's');
const OPENING = new RegExp(`^In ${ARGUMENT},`);
const STEP = new RegExp(String.raw`${QUOTED}|\w+`, 'g');

/** Reads a refusal that names a field, as those of schemas and of locks do. */
export function misfitIn(refusal: string): Misfit | undefined {
  const [, call, path = '', fault] = IN_FIELD.exec(refusal) ?? IN_WHOLE.exec(refusal) ?? [];
  if (fault === undefined) return undefined;
  const steps = (path.match(STEP) ?? []).map((step) =>
    step.startsWith('"') ? (JSON.parse(step) as string) : step,
  );
  return { callIndex: call === undefined ? undefined : Number(call), path, steps, fault };
}

/** The refusal, without the API's name for the part of the request. */
export function inPlainWords(refusal: string): string {
  return refusal.replace(OPENING, (_, call?: string) =>
    call === undefined ? 'In the form,' : 'In your edit,',
  );
}

export function describeEditMisfit({ path, fault }: Misfit): string {
  return path ? `The field ${path} ${fault}` : `The edit ${fault}`;
}
