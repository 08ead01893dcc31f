/** What the adapter reads off a compiled graph. */
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import type { BaseCheckpointSaver } from '@langchain/langgraph';
import { soleSchema } from '../kit/schemas.js';
import type { HookedTool } from './tool-hook.js';

/** A compiled graph, or an agent that has one. Their own types differ with each state. */
export type Graph = { invoke(input: never, config: never): Promise<unknown> } & (
  { lg_is_pregel: boolean } | { graph: object }
);

/** A graph or something in it, by the fields that lead to tools and subgraphs. */
interface Part {
  lg_is_pregel?: boolean;
  graph?: Part;
  nodes?: Record<string, Part>;
  bound?: Part;
  steps?: Part[];
  subgraphs?: Part[];
  tools?: unknown;
  channels?: Record<string, unknown>;
  checkpointer?: BaseCheckpointSaver | boolean;
  interruptBefore?: string[] | '*';
  interruptAfter?: string[] | '*';
}

function rootOf(graph: Graph): Part {
  const given = graph as Part | undefined;
  const root = given?.lg_is_pregel ? given : given?.graph;
  if (!root?.lg_is_pregel)
    throw new TypeError('langGraphAgent takes what graph.compile() or createAgent() returns.');
  return root;
}

/** A subgraph that only a node's own code calls is not among them. */
function partsOf(graph: Graph): Part[] {
  const parts = new Set([rootOf(graph)]);
  for (const { graph: own, nodes = {}, bound, steps, subgraphs } of parts) {
    for (const part of [own, bound, steps, subgraphs, Object.values(nodes)].flat()) if (part) parts.add(part);
  }
  return [...parts];
}

const isTool = (tool: Partial<HookedTool>): tool is HookedTool =>
  typeof tool.name === 'string' && typeof tool.invoke === 'function';

export const toolsOf = (graph: Graph): HookedTool[] =>
  partsOf(graph).flatMap(({ tools }) => (Array.isArray(tools) ? tools.filter(isTool) : []));

interface StandardSchema {
  '~standard'?: { jsonSchema?: { input(options: { target: string }): unknown } };
}

/** A schema's own account comes first, because LangChain's requires the fields that have a default. */
export function inputSchemaOf(graph: Graph, name: string): unknown {
  const toJson = (schema: unknown) =>
    (schema as StandardSchema)['~standard']?.jsonSchema?.input({ target: 'draft-07' }) ??
    toJsonSchema(schema as never);
  return soleSchema(toolsOf(graph).flatMap((tool) => (tool.name === name ? [toJson(tool.schema)] : [])));
}

export const hasBreakpoints = (graph: Graph): boolean =>
  partsOf(graph).some((part) => part.interruptBefore?.length || part.interruptAfter?.length);

export const hasChannel = (graph: Graph, name: string): boolean =>
  Object.hasOwn(rootOf(graph).channels ?? {}, name);

export function checkpointerOf(graph: Graph): BaseCheckpointSaver | undefined {
  const { checkpointer } = rootOf(graph);
  if (checkpointer === false)
    throw new TypeError(
      'A graph with `checkpointer: false` can neither pause nor go on. Leave that option out.',
    );
  return typeof checkpointer === 'object' ? checkpointer : undefined;
}
