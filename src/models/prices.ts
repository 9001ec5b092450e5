import * as z from "zod";
import type { ModelSpec, Usage } from "./types.ts";

const SEARCH_MICROS = 10_000;
const CLAUDE_CACHE_WRITE_FACTOR = 1.25;

function claude(input: number, output: number, cacheRead: number): ModelSpec {
  const cacheWrite = input * CLAUDE_CACHE_WRITE_FACTOR;
  return { input, output, cacheWrite, cacheRead, contextTokens: 1_000_000, maxOutputTokens: 128_000 };
}

const SHIPPED: Record<string, ModelSpec> = {
  "claude-fable-5-2": claude(8, 40, 0.2),
  "claude-fable-5-1": claude(10, 50, 0.25),
  "claude-opus-5-6": claude(4, 20, 0.2),
  "claude-opus-5-5": claude(4, 20, 0.2),
  "claude-opus-5": claude(5, 25, 0.5),
  "claude-sonnet-5-6": claude(2, 10, 0.1),
  "claude-sonnet-5-5": claude(2, 10, 0.1),
  "claude-sonnet-5": claude(2, 10, 0.2),
  "claude-haiku-5-5": { ...claude(0.1, 0.5, 0.01), longPrompt: { aboveTokens: 100_000, factor: 5 } },
  "claude-haiku-4-5": { ...claude(1, 5, 0.1), contextTokens: 200_000, maxOutputTokens: 64_000 },
};

const dollarsPerMillion = z.number().nonnegative();
const tokens = z.int().positive();

/** The operator's additions and corrections, by model id. */
export const pricesSchema = z.record(
  z.string(),
  z.strictObject({
    input: dollarsPerMillion,
    output: dollarsPerMillion,
    cacheWrite: dollarsPerMillion.optional(),
    cacheRead: dollarsPerMillion.optional(),
    longPrompt: z.strictObject({ aboveTokens: tokens, factor: z.number().min(1) }).optional(),
    contextTokens: tokens.optional(),
    maxOutputTokens: tokens.optional(),
  }),
);
export type Prices = z.infer<typeof pricesSchema>;

export function priceTable(prices: Prices): Map<string, ModelSpec> {
  const table = new Map(Object.entries(SHIPPED));
  for (const [model, price] of Object.entries(prices)) {
    table.set(model, {
      // An unstated cache price errs high, so that the budget holds.
      cacheRead: price.input,
      contextTokens: 128_000,
      maxOutputTokens: 16_000,
      ...table.get(model),
      cacheWrite: price.input * CLAUDE_CACHE_WRITE_FACTOR,
      ...price,
    });
  }
  return table;
}

export const NO_USAGE: Usage = {
  inputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  outputTokens: 0,
  searches: 0,
};

export function costMicros(spec: ModelSpec, usage: Usage): number {
  const promptTokens = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
  const factor = spec.longPrompt && promptTokens > spec.longPrompt.aboveTokens ? spec.longPrompt.factor : 1;
  const tokenMicros =
    usage.inputTokens * spec.input +
    usage.cacheReadTokens * spec.cacheRead +
    usage.cacheWriteTokens * spec.cacheWrite +
    usage.outputTokens * spec.output;
  return Math.ceil(tokenMicros * factor) + usage.searches * SEARCH_MICROS;
}
