import type { Piece } from "./claude-prompt.ts";

const model = (input: number, output: number, read: number, minimum = 512, context = 1e6, maxOutput = 128_000) => ({
  input,
  output,
  read,
  minimum,
  context,
  maxOutput,
});

/** Dollars per million tokens. Kept apart from Cord's own table, so that each checks the other. */
export const MODELS: Record<string, ReturnType<typeof model>> = {
  "claude-opus-5-6": model(4, 20, 0.2),
  "claude-opus-5-5": model(4, 20, 0.2),
  "claude-sonnet-5-6": model(2, 10, 0.1),
  "claude-sonnet-5-5": model(2, 10, 0.1),
  "claude-haiku-5-5": model(0.1, 0.5, 0.01),
  "claude-fable-5-2": model(8, 40, 0.2),
  "claude-fable-5-1": model(10, 50, 0.25),
  "claude-opus-5": model(5, 25, 0.5),
  "claude-sonnet-5": model(2, 10, 0.2, 1024),
  "claude-haiku-4-5": model(1, 5, 0.1, 4096, 200_000, 64_000),
};

const LOOKBACK_POSITIONS = 20;
const TTL_MS = { "5m": 300_000, "1h": 3_600_000 };

export interface ApiUsage {
  input_tokens: number;
  cache_read_input_tokens: number;
  cache_creation_input_tokens: number;
  cache_creation: { ephemeral_5m_input_tokens: number; ephemeral_1h_input_tokens: number };
  output_tokens: number;
  server_tool_use?: { web_search_requests: number; web_fetch_requests: number };
}

export function inputUsage(total: number, read = 0, written = 0, writtenForAnHour = 0): ApiUsage {
  return {
    input_tokens: total - read - written,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
    cache_creation: {
      ephemeral_5m_input_tokens: written - writtenForAnHour,
      ephemeral_1h_input_tokens: writtenForAnHour,
    },
    output_tokens: 0,
  };
}

/** Not rounded. */
export function costMicros(id: string, usage: ApiUsage): number {
  const price = MODELS[id]!;
  const prompt = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
  const { ephemeral_5m_input_tokens: short, ephemeral_1h_input_tokens: long } = usage.cache_creation;
  const tokens =
    (usage.input_tokens + 1.25 * short + 2 * long) * price.input +
    usage.cache_read_input_tokens * price.read +
    usage.output_tokens * price.output;
  const factor = id === "claude-haiku-5-5" && prompt > 100_000 ? 5 : 1;
  return tokens * factor + (usage.server_tool_use?.web_search_requests ?? 0) * 10_000;
}

export function breakpointsOf(body: any, pieces: Piece[]): { piece: Piece; ttl: keyof typeof TTL_MS }[] {
  const marks = pieces.filter((piece) => piece.block.cache_control).map((piece) => [piece, piece.block.cache_control]);
  if (body.cache_control) marks.push([pieces.at(-1), body.cache_control]);
  return marks.map(([piece, control]) => ({ piece, ttl: control.ttl ?? "5m" }));
}

export class PromptCache {
  private readonly entries = new Map<string, { expiresAt: number; ttlMs: number }>();

  /** Reads as the request arrives. What it writes can be read once `publish` is called. */
  use(body: any, pieces: Piece[], now: number): { usage: ApiUsage; publish: () => void } {
    const key = (piece: Piece) => body.model + piece.prefix;
    const marks = breakpointsOf(body, pieces).filter(({ piece }) => piece.tokens >= MODELS[body.model]!.minimum);
    const inReach = (piece: Piece) =>
      marks.some(
        ({ piece: mark }) => piece.tokens <= mark.tokens && mark.position - piece.position < LOOKBACK_POSITIONS,
      );
    const hit = pieces.findLast((piece) => (this.entries.get(key(piece))?.expiresAt ?? 0) > now && inReach(piece));
    const entry = hit && this.entries.get(key(hit));
    if (entry) entry.expiresAt = now + entry.ttlMs;

    const read = hit?.tokens ?? 0;
    const beyondRead = (mark?: { piece: Piece }) => Math.max(0, (mark?.piece.tokens ?? 0) - read);
    const lastHourly = marks.findLast(({ ttl }) => ttl === "1h");
    return {
      usage: inputUsage(pieces.at(-1)!.tokens, read, beyondRead(marks.at(-1)), beyondRead(lastHourly)),
      publish: () => {
        for (const { piece, ttl } of marks) {
          if (piece !== hit) this.entries.set(key(piece), { expiresAt: now + TTL_MS[ttl], ttlMs: TTL_MS[ttl] });
        }
      },
    };
  }
}
