/** What the checkpoint holds, and what `streamText` goes on from. */
import type { ModelMessage } from 'ai';
import { isPlainObject } from '../../client/recordable.js';
import { storableMessages } from './messages.js';
import type { SavedStep } from './saved-steps.js';
import { type Fields, IS_V7, type Settings } from './versions.js';

export interface State {
  input: ModelMessage[];
  steps: SavedStep[];
  /** The ids of the last step's calls that wait, in the order of their replies. */
  waiting: string[];
  /** In version 7, the messages that `prepareStep` put in place of all those before the step numbered `at`. */
  rewritten?: { at: number; messages: ModelMessage[] };
  /** The settings that `prepareStep` changed for all later steps. */
  carried: Record<string, Change>;
}

/** A context often holds connections and secrets, which each worker has already. So only its changed fields are kept. */
type Change = { value: unknown } | { fields: Fields; removed: string[] };

const CONTEXTS = IS_V7 ? ['runtimeContext', 'toolsContext'] : ['experimental_context'];

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && isPlainObject(value);

export const responseMessages = (steps: SavedStep[]) => steps.flatMap(({ messages }) => messages);

export function nextMessages({ input, steps, rewritten }: State): ModelMessage[] {
  return [...(rewritten?.messages ?? input), ...responseMessages(steps.slice(rewritten?.at))];
}

function changeOf(given: unknown, value: unknown): Change {
  if (value === given) return { fields: {}, removed: [] };
  if (!isFields(given) || !isFields(value)) return { value };
  return {
    fields: Object.fromEntries(Object.entries(value).filter(([key, item]) => item !== given[key])),
    removed: Object.keys(given).filter((key) => value[key] === undefined),
  };
}

/** Takes in what `prepareStep` returned. */
export function carry(state: State, settings: Settings, prepared: Fields): void {
  for (const name of CONTEXTS) {
    const value = prepared[name];
    if (value !== undefined && value !== null) state.carried[name] = changeOf(settings[name], value);
  }
  if (!IS_V7) return;
  const instructions = prepared.instructions ?? prepared.system;
  if (instructions !== undefined) state.carried.instructions = { value: instructions };
  if (prepared.messages)
    state.rewritten = {
      at: state.steps.length,
      messages: storableMessages(prepared.messages as ModelMessage[]),
    };
}

export function carriedSettings({ carried }: State, settings: Settings): Fields {
  const apply = (given: unknown, change: Change) => {
    if ('value' in change) return change.value;
    if (!isFields(given)) return given;
    const fields = Object.entries({ ...given, ...change.fields });
    return Object.fromEntries(fields.filter(([key]) => !change.removed.includes(key)));
  };
  return Object.fromEntries(
    Object.entries(carried).map(([name, change]) => [name, apply(settings[name], change)]),
  );
}
