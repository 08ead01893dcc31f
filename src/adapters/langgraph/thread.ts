/** A run's thread in the graph's checkpointer, and how it is kept in step with the run's own checkpoint. */
import {
  type BaseCheckpointSaver,
  type CheckpointTuple,
  INTERRUPT,
  type Interrupt,
  type MemorySaver,
} from '@langchain/langgraph';
import { withMethods } from '../kit/copies.js';
import { exactMemorySaver, withBytes } from './exact.js';

/** Where something happens: the namespace of a graph, which is empty for the root, and the id of a task in it. */
export interface Place {
  graph: string;
  task: string;
}

export interface ThreadState {
  /** The last checkpoint that is known to be stored, of the root and of each subgraph that is under way. */
  heads: Record<string, string>;
  /** The checkpoints themselves, for a graph that has no checkpointer. */
  carried?: Pick<MemorySaver, 'storage' | 'writes'>;
}

export interface ThreadListener {
  taskStored(task: string): void;
  /** The graph waits for this. All tasks in and beneath it are over, unless it has only taken its input. */
  stepStored(graph: string, isInput: boolean): Promise<void>;
}

/** A task's namespace is its graph's, then `|name:id`. */
export function placeOf(namespace: unknown): Place {
  const parts = typeof namespace === 'string' ? namespace.split('|') : [];
  return { task: parts.pop()?.split(':').at(-1) ?? '', graph: parts.join('|') };
}

export const isWithin = (inner: string, outer: string): boolean =>
  outer === '' || inner === outer || inner.startsWith(`${outer}|`);

type Write = [channel: string, value: unknown];

const NO_OUTPUT = [INTERRUPT, '__resume__', '__error__', '__error_source_node__'];
const isOutput = ([channel]: Write) => !NO_OUTPUT.includes(channel);
const interruptsIn = (writes: Write[]) =>
  writes.flatMap(([channel, value]) => (channel === INTERRUPT ? (value as Interrupt[]) : []));

/**
 * The graph stores each step before the run does. So it may be ahead after a crash, and then goes on from where it is. If it is
 * behind, it has lost something, and going on would repeat work.
 */
export class Thread {
  /** The innermost task that raised each interrupt. The tasks around it pass it on under the same id. */
  readonly raised = new Map<string | undefined, Place>();
  private readonly heads: Map<string, string>;
  private readonly memory = exactMemorySaver();
  private readonly saver: BaseCheckpointSaver;
  private readonly storing = new Set<Promise<unknown>>();

  constructor(
    private readonly id: string,
    private readonly saved: ThreadState,
    own: BaseCheckpointSaver | undefined,
  ) {
    this.heads = new Map(Object.entries(saved.heads));
    this.saver = saved.carried || !own ? Object.assign(this.memory, saved.carried) : own;
  }

  /** Says whether the graph has begun and whether it is ahead. Throws if it is behind. */
  async compare(): Promise<'new' | 'level' | 'ahead'> {
    let isAhead = false;
    for (const graph of new Set(['', ...this.heads.keys()])) {
      const [known = '', stored = ''] = [this.saved.heads[graph], (await this.latest(graph))?.checkpoint.id];
      // Ids rise with time.
      if (stored < known) {
        throw new Error(
          `The graph's checkpointer has lost steps of thread ${this.id}, so going on could repeat them. ` +
            'Give all workers one durable checkpointer, or compile the graph with none.',
        );
      }
      if (stored === '') return 'new';
      isAhead ||= stored > known;
      this.heads.set(graph, stored);
    }
    return isAhead ? 'ahead' : 'level';
  }

  /** Whether a task still stands at an interrupt. */
  async isAt(id: string, { graph, task }: Place): Promise<boolean> {
    const { pendingWrites = [] } = (await this.latest(graph)) ?? {};
    const writes = pendingWrites.filter(([each]) => each === task).map(([, ...write]) => write);
    return !writes.some(isOutput) && interruptsIn(writes).some((each) => each.id === id);
  }

  /** The checkpointer to run the graph with. It takes no write after the signal, since the run may be another worker's by then. */
  checkpointer(listener: ThreadListener, signal: AbortSignal): BaseCheckpointSaver {
    const { saver } = this;
    return withMethods(saver, {
      getTuple: (config) => saver.getTuple(config).then(withBytes),
      put: async (config, checkpoint, metadata, versions) => {
        signal.throwIfAborted();
        const graph = String(config.configurable?.checkpoint_ns ?? '');
        const stored = await this.track(saver.put(config, checkpoint, metadata, versions));
        await this.settled();
        const isInput = metadata.source === 'input';
        this.heads.set(graph, checkpoint.id);
        // A delta channel is rebuilt from the checkpoints since its last snapshot.
        if (!isInput) this.forgetBefore(graph, 'counters_since_delta_snapshot' in metadata);
        await listener.stepStored(graph, isInput);
        return stored;
      },
      putWrites: async (config, writes, task, ...rest) => {
        signal.throwIfAborted();
        const graph = String(config.configurable?.checkpoint_ns ?? '');
        for (const { id } of interruptsIn(writes))
          if (!this.raised.has(id)) this.raised.set(id, { graph, task });
        await this.track(saver.putWrites(config, writes, task, ...rest));
        if (writes.some(isOutput)) listener.taskStored(task);
      },
    });
  }

  /** Resolves once no write is under way. */
  private async settled(): Promise<void> {
    while (this.storing.size > 0) await Promise.allSettled(this.storing);
  }

  /** Not a copy: take the checkpoint at once. */
  get state(): ThreadState {
    const heads = Object.fromEntries(this.heads);
    if (this.saver !== this.memory) return { heads };
    const { storage, writes } = this.memory;
    return { heads, carried: { storage, writes } };
  }

  private latest(graph: string): Promise<CheckpointTuple | undefined> {
    return this.saver.getTuple({ configurable: { thread_id: this.id, checkpoint_ns: graph } });
  }

  private track<Result>(write: Promise<Result>): Promise<Result> {
    const tracked = write.finally(() => this.storing.delete(tracked));
    this.storing.add(tracked);
    return tracked;
  }

  /** Keeps the run's checkpoint from growing with each step. */
  private forgetBefore(graph: string, needsHistory: boolean): void {
    // A subgraph whose namespace names no task keeps its state from one call to the next.
    const isOver = (each: string) => each !== graph && isWithin(each, graph) && each.includes(':');
    for (const each of this.heads.keys()) if (isOver(each)) this.heads.delete(each);
    const head = this.heads.get(graph) ?? '';
    const isOld = (each: string, id: string) =>
      isOver(each) || (each === graph && id < head && !needsHistory);
    const { storage, writes } = this.memory;
    const graphs = storage[this.id] ?? {};
    for (const [each, checkpoints] of Object.entries(graphs)) {
      for (const id of Object.keys(checkpoints)) if (isOld(each, id)) Reflect.deleteProperty(checkpoints, id);
      if (isOver(each)) Reflect.deleteProperty(graphs, each);
    }
    for (const key of Object.keys(writes)) {
      const [, each, id] = JSON.parse(key) as [string, string, string];
      if (isOld(each, id)) Reflect.deleteProperty(writes, key);
    }
  }
}
