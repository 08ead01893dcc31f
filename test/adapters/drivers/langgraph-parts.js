/** A scripted model, a script's tools, and a checkpointer that outlives its process. */
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { AIMessageChunk } from '@langchain/core/messages';
import { ChatGenerationChunk } from '@langchain/core/outputs';
import { tool } from '@langchain/core/tools';
import { MemorySaver } from '@langchain/langgraph';
import { PARAMS } from '../stage.js';

/** One file for each thread. It passes the point `stored <n>` after the nth checkpoint of this process. */
export class FileSaver extends MemorySaver {
  #stage;
  #loaded = new Set();
  #stored = 0;

  constructor(stage) {
    super();
    this.#stage = stage;
  }

  getTuple(config) {
    const path = this.#pathOf(config);
    if (!this.#loaded.has(path) && existsSync(path)) Object.assign(this, deserialize(readFileSync(path)));
    this.#loaded.add(path);
    return super.getTuple(config);
  }

  async put(config, ...rest) {
    const stored = await super.put(config, ...rest);
    this.#write(config);
    this.#stage.reach(`stored ${++this.#stored}`);
    return stored;
  }

  async putWrites(config, writes, ...rest) {
    await super.putWrites(config, writes, ...rest);
    this.#write(config);
    for (const [channel, value] of writes)
      if (channel === '__interrupt__') this.#stage.reach(`raised ${value[0].value}`);
  }

  #pathOf({ configurable }) {
    return join(process.env.STATE_DIR, `${configurable.thread_id}.thread`);
  }

  #write(config) {
    const path = this.#pathOf(config);
    writeFileSync(`${path}.new`, serialize({ storage: this.storage, writes: this.writes }));
    renameSync(`${path}.new`, path);
  }
}

export class ScriptedModel extends BaseChatModel {
  #stage;
  #hasFailed = false;

  constructor(stage) {
    super({});
    this.#stage = stage;
  }

  _llmType() {
    return 'scripted';
  }

  bindTools() {
    return this;
  }

  async _generate(messages) {
    const chunks = [];
    for await (const chunk of this._streamResponseChunks(messages)) chunks.push(chunk);
    return { generations: [chunks.reduce((whole, chunk) => whole.concat(chunk))] };
  }

  async *_streamResponseChunks(messages, _options, runManager) {
    for (const fields of this.#pieces(messages)) {
      await this.#stage.pace();
      const message = new AIMessageChunk({ content: [], ...fields });
      const chunk = new ChatGenerationChunk({ message, text: message.text });
      yield chunk;
      await runManager?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
    }
  }

  *#pieces(messages) {
    const stage = this.#stage;
    const results = messages.filter(({ type }) => type === 'tool');
    const image = results.flatMap(({ content }) => content).find(({ type }) => type === 'image');
    const {
      text,
      reasoning,
      calls,
      finish,
      failsAfter,
      blocks = [],
    } = stage.turn({
      turn: messages.filter(({ type }) => type === 'ai').length,
      results: results.map((result) => ({ id: result.tool_call_id, text: result.text })),
      bytes: image && [...image.data],
      whole: messages,
    });
    const said = (piece) => ({ content: [{ type: 'text', text: piece, index: 1 }] });
    if (failsAfter && !this.#hasFailed) {
      this.#hasFailed = true;
      yield* failsAfter.map(said);
      throw new Error('The connection was reset');
    }
    for (const piece of reasoning) yield { content: [{ type: 'reasoning', reasoning: piece, index: 0 }] };
    for (const block of blocks) yield { content: [block] };
    yield* text.map(said);
    const { input, output, cached, reasoning: thought } = stage.usage;
    yield {
      tool_call_chunks: calls.map(({ id, name, params }, index) => ({
        id,
        name,
        args: JSON.stringify(params),
        index,
      })),
      response_metadata: {
        model_name: stage.model,
        model_provider: stage.script.provider,
        finish_reason: finish ?? (calls.length ? 'tool_calls' : 'stop'),
      },
      usage_metadata: {
        input_tokens: input,
        output_tokens: output,
        total_tokens: input + output,
        input_token_details: { cache_read: cached },
        output_token_details: { reasoning: thought },
      },
    };
  }
}

/** @param before runs at the start of each tool. */
export function toolsOf(stage, before) {
  return Object.keys(stage.tools).map((name) => {
    const run = async (params, { signal }) => {
      const result = await stage.runTool(name, { ...params, ...(await before?.(name, params)) }, signal);
      return result instanceof Uint8Array ? [{ type: 'image', mimeType: 'image/png', data: result }] : result;
    };
    return tool(run, { name, description: name, schema: stage.tools[name].schema ?? PARAMS });
  });
}
