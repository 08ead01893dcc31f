import type { ActiveRun } from '../../client/active-run.js';
import { errorText } from '../../client/recordable.js';
import { randomId } from '../../client/transport.js';
import type { ToolOutcome } from './outcomes.js';

/** One answer of a model. Leave out what the provider does not tell. */
export interface ModelAnswer {
  model?: string;
  input_tokens?: number;
  output_tokens?: number;
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
  reasoning_tokens?: number;
  cost_usd?: number;
  duration_ms?: number;
  has_tool_calls?: boolean;
  finish_reason?: string;
}

export interface RecordedCall {
  id: string;
  name: string;
}

interface Message {
  message_id: string;
  text: string;
}

/**
 * Writes what an agent does as Runfeed's events. Awaiting a method holds the agent back while the server is behind. None
 * rejects: if events can no longer be stored, the run's signal says so.
 */
export class Recorder {
  /** The framework's own ids are neither plain nor unique. */
  private readonly prefix = randomId().slice(0, 8);
  private count = 0;
  /** By the framework's key for a block of text. Blocks may overlap. */
  private readonly open = new Map<string, Message>();
  private readonly toolsBegan = new Map<string, number>();

  constructor(private readonly run: ActiveRun) {}

  /** A piece of the assistant's text, and nothing else: every reader sees it. */
  text(key: string, text: string): Promise<void> {
    if (text === '') return Promise.resolve();
    let message = this.open.get(key);
    if (!message) this.open.set(key, (message = { message_id: `${this.prefix}-${++this.count}`, text: '' }));
    message.text += text;
    return this.append('message.delta', { message_id: message.message_id, text });
  }

  /** Completes one block of text, or all. */
  endText(key?: string): Promise<void> {
    return this.close(key, (message) => this.append('message.completed', message));
  }

  /** Takes back one open block of text, or all, because a retry replaces it. */
  discardText(key?: string): Promise<void> {
    return this.close(key, ({ message_id }) => this.append('message.discarded', { message_id }));
  }

  reasoning(text: string): Promise<void> {
    return text === '' ? Promise.resolve() : this.append('reasoning.delta', { text });
  }

  modelAnswered(answer: ModelAnswer): Promise<void> {
    return this.append('llm.completed', answer);
  }

  modelFailed(error: unknown): Promise<void> {
    return this.append('llm.failed', { error: errorText(error) });
  }

  /** Not for an approved call, whose events `once` writes. */
  toolStarted({ id, name }: RecordedCall, params: unknown): Promise<void> {
    this.toolsBegan.set(id, performance.now());
    return this.append('tool.started', { tool_name: name, params }, id);
  }

  toolCompleted({ id, name }: RecordedCall, outcome: ToolOutcome): Promise<void> {
    const began = this.toolsBegan.get(id);
    this.toolsBegan.delete(id);
    const duration_ms = began === undefined ? undefined : Math.round(performance.now() - began);
    const ending =
      'error' in outcome
        ? { success: false, error: errorText(outcome.error) }
        : { success: true, result: outcome.result };
    return this.append('tool.completed', { tool_name: name, duration_ms, ...ending }, id);
  }

  handoff(from: string, to: string): Promise<void> {
    return this.append('agent.handoff', { from, to });
  }

  private async close(key: string | undefined, write: (message: Message) => Promise<void>): Promise<void> {
    const closed = [...this.open].filter(([each]) => each === (key ?? each));
    for (const [each] of closed) this.open.delete(each);
    await Promise.all(closed.map(([, message]) => write(message)));
  }

  private append(type: string, data: object, correlationId?: string): Promise<void> {
    return this.run.append(type, data, correlationId).catch(() => undefined);
  }
}
