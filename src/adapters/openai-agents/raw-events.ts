/** What the SDK passes on from a provider without reading it: from the Responses API, or from Chat Completions. */
interface Raw {
  type?: string;
  delta?: unknown;
  model?: string;
  incomplete_details?: { reason?: string } | null;
  response?: Raw;
  choices?: { finish_reason?: string | null; delta?: { reasoning?: unknown } }[];
}

const REASONING_DELTAS = ['response.reasoning_summary_text.delta', 'response.reasoning_text.delta'];

/** Reads a stream's event, or a response's `providerData`. */
export function readRaw(value: unknown): { model?: string; finishReason?: string; reasoning?: string } {
  const { type = '', delta, response, ...raw } = (value ?? {}) as Raw;
  const { model, incomplete_details, choices } = response ?? raw;
  const [choice] = choices ?? [];
  const reason = incomplete_details?.reason ?? choice?.finish_reason ?? undefined;
  const reasoning = REASONING_DELTAS.includes(type) ? delta : choice?.delta?.reasoning;
  return {
    model,
    finishReason: reason === 'max_output_tokens' ? 'length' : reason,
    reasoning: typeof reasoning === 'string' ? reasoning : undefined,
  };
}
