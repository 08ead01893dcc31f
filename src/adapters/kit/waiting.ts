/** From what an agent waits for to pauses, and from their answers back. */
import { recordable } from '../../client/recordable.js';
import { isJsonObject, type Json, stringifyJson } from '../../domain/json.js';
import type { ClaimedCall, ClaimedPause, PauseRequest } from '../../wire.js';
import type { AgentCall, AgentOptions } from './options.js';
import { fromForm, parseSchema, readSchemas, type SchemaSource, toForm } from './schemas.js';

/** Something that an agent cannot go on without. For an `input`, `params` is the question, or an object that has one. */
export interface Wait {
  kind: 'approval' | 'client_tool' | 'input';
  id: string;
  name: string;
  params: unknown;
  /** Whether the adapter can run the call with other arguments. */
  editable?: boolean;
  /** What an edit of the call, or the answer to the question, must fit. */
  schema?: SchemaSource;
}

/** A wait as it is asked, and kept in the checkpoint. Its id is distinct from those of the others. */
export interface Asked extends AgentCall, Pick<Wait, 'kind' | 'editable'> {
  schema?: string;
  /** Absent until it is answered. An approval has none, because its answer counts only from the claim. */
  answer?: { result: Json } | { error: string };
}

/** What a call that is not asked about as an approval waits for, by the options. */
export function kindOfTool(name: string, options: AgentOptions): 'client_tool' | 'input' | undefined {
  if (options.questionTools?.includes(name)) return 'input';
  return options.clientTools?.includes(name) ? 'client_tool' : undefined;
}

/** For a framework that finds a call by its id, where the answer to one would count for the other. */
export function assertOwnId({ id, name }: Pick<Wait, 'id' | 'name'>, idsOfStep: unknown[]): void {
  if (idsOfStep.indexOf(id) !== idsOfStep.lastIndexOf(id))
    throw new Error(
      `The model gave a call of ${name} the id of another call, so nobody can be asked about it.`,
    );
}

/** The id itself, or if that is taken the first free one of `id#2`, `id#3` and so on. */
export function unusedId(given: string, taken: Pick<Set<string>, 'has'>): string {
  let id = given;
  for (let repeat = 2; taken.has(id); repeat++) id = `${given}#${repeat}`;
  return id;
}

export async function toAsked(waits: Wait[]): Promise<Asked[]> {
  const schemas = await readSchemas(
    waits.map(({ kind, editable, schema }) =>
      kind === 'input' || (kind === 'approval' && editable) ? schema : undefined,
    ),
  );
  const taken = new Set<string>();
  return waits.map(({ kind, id: given, name, params, editable }, at) => {
    const { json, isCut } = recordable(params);
    if (isCut)
      throw new Error(`The arguments of ${name} cannot be shown whole, so nobody can be asked about them.`);
    const id = unusedId(given || 'call', taken);
    taken.add(id);
    return { kind, id, name, params: json ?? {}, editable, schema: schemas[at] };
  });
}

/**
 * Those that the next pause asks about: one question, or all calls of a kind. Approvals come last, because a claim tells the
 * progress of the last pause's calls alone.
 */
export function nextAsked(all: Asked[]): Asked[] {
  const open = (kind: Wait['kind']) => all.filter((each) => each.kind === kind && !each.answer);
  return (
    [open('input').slice(0, 1), open('client_tool'), open('approval')].find(({ length }) => length > 0) ?? []
  );
}

export async function toPause(asked: Asked[], options: AgentOptions): Promise<PauseRequest> {
  const [{ kind, params, schema }] = asked as [Asked];
  const calls = asked.map(({ id, name, params }) => ({ id, name, params }));
  const { terms = {}, executionParams } = options;
  const all = typeof terms === 'function' ? await terms({ kind, calls }) : terms;
  const { expires_in_s, reason, message } = all;
  const own = kind === 'approval' ? all : { expires_in_s, reason, message };
  if (kind === 'input') return { ...own, kind, ...toQuestion(params), schema: toForm(schema) };
  const tool_calls = await Promise.all(
    calls.map(async (call, at) => ({
      ...call,
      editable: kind === 'approval' && asked[at]?.editable,
      input_schema: parseSchema(asked[at]?.schema),
      execution_params: (await executionParams?.(call)) ?? undefined,
    })),
  );
  return { ...own, kind, tool_calls };
}

function toQuestion(params: Json): Pick<PauseRequest, 'question' | 'options'> {
  const { question = params, options } = isJsonObject(params) ? params : {};
  const isTexts = Array.isArray(options) && options.every((option) => typeof option === 'string');
  return {
    question: typeof question === 'string' && question !== '' ? question : stringifyJson(question, 2),
    options: isTexts ? options : undefined,
  };
}

/** Takes in the answer to a question or to client tools. */
export function withAnswers(all: Asked[], pause: ClaimedPause): Asked[] {
  const asked = new Set(nextAsked(all));
  const calls = new Map(pause.tool_calls.map((call) => [call.id, call]));
  const answerTo = ({ kind, id, schema }: Asked): Asked['answer'] => {
    if (pause.outcome === 'expired') return { error: 'Nobody answered in time.' };
    if (kind === 'input') return { result: pause.text ?? fromForm(schema, pause.value) };
    const { success, result = null, error = null } = calls.get(id) ?? {};
    if (success) return { result };
    return { error: typeof error === 'string' ? error : stringifyJson(error ?? 'The tool failed.') };
  };
  return all.map((each) =>
    asked.has(each) && each.kind !== 'approval' ? { ...each, answer: answerTo(each) } : each,
  );
}

/** What the model is told of a call that was not approved. */
export function whyRejected({ reason, asked_again }: ClaimedCall, { outcome }: ClaimedPause): string {
  const why =
    reason || (outcome === 'expired' ? 'Nobody approved this call in time.' : 'This call was not approved.');
  return asked_again ? `${why} An earlier attempt at it was interrupted, and may have taken effect.` : why;
}
