/** Reads model messages, and makes them fit for a checkpoint. */
import type { ModelMessage, ToolResultPart } from 'ai';
import { encodeCheckpoint } from '../../client/checkpoints.js';
import { recordable } from '../../client/recordable.js';

type Part = Exclude<ModelMessage['content'], string>[number];

/** The messages' own parts, not copies. */
export function partsOf<Type extends Part['type']>(messages: ModelMessage[], type: Type) {
  return messages
    .flatMap(({ content }): Part[] => (typeof content === 'string' ? [] : content))
    .filter((part): part is Extract<Part, { type: Type }> => part.type === type);
}

/** As a provider would send it. */
export function toJson(value: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify(value ?? null));
  } catch {
    return recordable(value).json ?? null;
  }
}

/** The value itself if a checkpoint can hold it. An instance of a class gives its JSON. */
export function storable<Value>(value: Value): Value {
  try {
    encodeCheckpoint(value);
    return value;
  } catch {
    return toJson(value) as Value;
  }
}

/** Version 6 puts a tool's result in a message as it is, yet refuses such a message as a prompt unless it is plain JSON. */
function toOutput(output: ToolResultPart['output']): ToolResultPart['output'] {
  return output.type === 'json' || output.type === 'error-json' ? (toJson(output) as typeof output) : output;
}

/** Copies that a checkpoint can hold and `streamText` takes back, and from which a provider sends the same request. */
export function storableMessages(messages: ModelMessage[]): ModelMessage[] {
  const copy = (part: Part): Part => {
    if (part.type === 'tool-result') return { ...part, output: toOutput(part.output) };
    return part.type === 'tool-call' ? { ...part, input: storable(part.input) } : { ...part };
  };
  return messages.map((message) =>
    typeof message.content === 'string'
      ? message
      : ({ ...message, content: message.content.map(copy) } as ModelMessage),
  );
}
