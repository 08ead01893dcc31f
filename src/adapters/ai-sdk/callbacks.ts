/** A run is several `streamText` calls, one from each pause to the next. The agent's callbacks see them as one. */
import { type Fields, IS_V7, type SdkStep, type Settings } from './versions.js';

type Callback = (event: object) => unknown;

const START = ['onStart', 'experimental_onStart'];
const WITH_STEPS = [
  ...['onStepStart', 'experimental_onStepStart', 'onStepError', 'onAbort'],
  ...['experimental_onToolCallStart', 'experimental_onToolCallFinish'],
];
/** Version 7 lists these for all steps when the run ends, and version 6 for the last. */
const LISTS = [
  ...['content', 'files', 'sources', 'warnings', 'toolCalls', 'staticToolCalls', 'dynamicToolCalls'],
  ...['toolResults', 'staticToolResults', 'dynamicToolResults'],
];

export function afterSteps<Event extends object>(earlier: SdkStep[], event: Event): Event {
  const { steps, stepNumber } = event as { steps?: SdkStep[]; stepNumber?: number };
  return {
    ...event,
    ...(steps && { steps: [...earlier, ...steps] }),
    ...(stepNumber !== undefined && { stepNumber: earlier.length + stepNumber }),
  };
}

/** For a call that goes on from earlier steps. */
export function resumedCallbacks(settings: Settings, earlier: () => SdkStep[]): Fields {
  const given = WITH_STEPS.filter((name) => settings[name]);
  return Object.fromEntries<Callback | undefined>([
    ...START.map((name) => [name, undefined] as const),
    ...given.map(
      (name) =>
        [name, (event: object) => (settings[name] as Callback)(afterSteps(earlier(), event))] as const,
    ),
  ]);
}

function add(one: unknown, other: unknown): unknown {
  if (typeof one === 'number' && typeof other === 'number') return one + other;
  if (typeof one !== 'object' || typeof other !== 'object' || !one || !other) return one ?? other;
  const names = Object.keys({ ...one, ...other });
  return Object.fromEntries(names.map((name) => [name, add((one as Fields)[name], (other as Fields)[name])]));
}

/** Calls `onFinish`, or version 7's `onEnd`. Like the SDK, it does not let a failure there fail the agent. */
export async function tellFinished(settings: Settings, steps: SdkStep[], more: Fields): Promise<void> {
  const callback = (settings.onEnd ?? settings.onFinish) as Callback | undefined;
  if (!callback) return;
  const finalStep = steps.at(-1) as SdkStep;
  const { text, reasoning, reasoningText } = finalStep;
  const totalUsage = steps.map(({ usage }): unknown => ({ ...usage, raw: undefined })).reduce(add);
  const listed = (IS_V7 ? steps : [finalStep]) as Fields[];
  const lists = LISTS.map((name) => [name, listed.flatMap((step) => step[name] ?? [])] as const);
  const responseMessages = steps.flatMap(({ response }) => response.messages);
  try {
    await callback({
      ...finalStep,
      ...{ text, reasoning, reasoningText, steps, totalUsage },
      ...Object.fromEntries(lists),
      ...(IS_V7 && { finalStep, usage: totalUsage, responseMessages }),
      ...more,
    });
  } catch {
    return;
  }
}
