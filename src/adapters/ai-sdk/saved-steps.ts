/** Steps go into the checkpoint so that `stopWhen`, `prepareStep` and the callbacks see all of a run's, in any process. */
import { DefaultGeneratedFile, isDeepEqualData, type ModelMessage } from 'ai';
import { errorText } from '../../client/recordable.js';
import { partsOf, storable, storableMessages } from './messages.js';
import { type Fields, IS_V7, type SdkStep } from './versions.js';

/** A part of a step's content, less what the step's messages hold already: that would double the checkpoint. */
type SavedPart = Fields & { type: string; toolCallId?: string };

export interface SavedStep {
  /** What the step added to the conversation, with the results that came after a pause. */
  messages: ModelMessage[];
  content: SavedPart[];
  details: Fields;
}

/** Not the request or the response's headers, which may hold credentials, nor the contexts. */
const DETAILS = [
  ...['callId', 'model', 'functionId', 'metadata', 'finishReason', 'rawFinishReason'],
  ...['usage', 'performance', 'warnings', 'providerMetadata'],
];

function toldResult(messages: ModelMessage[], id: unknown): unknown {
  const output = partsOf(messages, 'tool-result').find(({ toolCallId }) => toolCallId === id)?.output;
  return output && 'value' in output ? output.value : undefined;
}

export function saveStep(step: SdkStep, added: ModelMessage[]): SavedStep {
  const { id, timestamp, modelId } = step.response;
  const details = Object.fromEntries(DETAILS.map((name) => [name, storable((step as Fields)[name])]));
  const saved: SavedStep = {
    messages: storableMessages(added),
    content: [],
    details: { ...details, response: { id, timestamp, modelId } },
  };
  addContent(saved, step.content);
  return saved;
}

/** Their messages must have been added first. */
export function addContent({ messages, content }: SavedStep, parts: object[]): void {
  for (const whole of parts as SavedPart[]) {
    const { output, error, toolCall, ...part } = whole;
    delete part.input;
    delete part.file;
    if (toolCall) part.toolCallId = (toolCall as SavedPart).toolCallId;
    if (error !== undefined) part.error = error instanceof Error ? error.message : errorText(error);
    if (part.type === 'tool-result' && !isDeepEqualData(output, toldResult(messages, part.toolCallId)))
      part.own = { output: storable(output) };
    content.push(storable(part));
  }
}

function reviveContent({ messages, content }: SavedStep): SavedPart[] {
  const calls = new Map(partsOf(messages, 'tool-call').map((call) => [call.toolCallId, call]));
  // Version 7 has a second type of file.
  const files = {
    file: partsOf(messages, 'file'),
    'reasoning-file': partsOf(messages, 'reasoning-file' as 'file'),
  };
  return content.map(({ own, ...part }) => {
    const call = calls.get(part.toolCallId ?? '');
    if (typeof part.error === 'string') part.error = new Error(part.error);
    switch (part.type) {
      case 'tool-call':
      case 'tool-error':
        return { ...part, input: call?.input };
      case 'tool-result':
        return {
          ...part,
          input: call?.input,
          output: own ? (own as Fields).output : toldResult(messages, part.toolCallId),
        };
      case 'file':
      case 'reasoning-file':
        return {
          ...part,
          file: new DefaultGeneratedFile(files[part.type].shift() as { data: string; mediaType: string }),
        };
      default:
        return call ? { ...part, toolCall: call } : part;
    }
  });
}

export function reviveSteps(saved: SavedStep[], contexts: Fields): SdkStep[] {
  let soFar: ModelMessage[] = [];
  return saved.map((step, stepNumber) => {
    const content = reviveContent(step);
    const ofType = (type: string) => content.filter((part) => part.type === type);
    const textOf = (type: string) =>
      ofType(type)
        .map(({ text }) => text as string)
        .join('');
    const [toolCalls, toolResults] = [ofType('tool-call'), ofType('tool-result')];
    // In version 6 a step's response has the earlier steps' messages too.
    soFar = IS_V7 ? step.messages : [...soFar, ...step.messages];
    return {
      ...step.details,
      ...contexts,
      stepNumber,
      content,
      text: textOf('text'),
      reasoning: ofType('reasoning'),
      reasoningText: textOf('reasoning') || undefined,
      files: ofType('file').map(({ file }) => file),
      sources: ofType('source'),
      toolCalls,
      staticToolCalls: toolCalls.filter(({ dynamic }) => !dynamic),
      dynamicToolCalls: toolCalls.filter(({ dynamic }) => dynamic),
      toolResults,
      staticToolResults: toolResults.filter(({ dynamic }) => !dynamic),
      dynamicToolResults: toolResults.filter(({ dynamic }) => dynamic),
      request: {},
      response: { ...(step.details.response as Fields), messages: soFar },
    } as unknown as SdkStep;
  });
}
