import { onTestFinished } from "vitest";
import { createModels, type ModelsOptions } from "../../src/models/models.ts";
import type { Block, Message, ModelError, ModelRequest } from "../../src/models/types.ts";
import { type ClaudeOptions, startClaude } from "../fakes/claude.ts";
import type { Script } from "../fakes/script.ts";

export const SONNET = "claude-sonnet-5-6";

export function manualClock() {
  let time = 0;
  const timers = new Set<{ at: number; fn: () => void }>();
  return {
    timers,
    now: () => time,
    after(ms: number, fn: () => void) {
      const timer = { at: time + ms, fn };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    advance(ms: number) {
      time += ms;
      for (const timer of [...timers]) if (timer.at <= time && timers.delete(timer)) timer.fn();
    },
  };
}

export async function setup(script: Script, options: Partial<ModelsOptions> = {}, fake: ClaudeOptions = {}) {
  const clock = manualClock();
  const claude = await startClaude(script, { now: clock.now, ...fake });
  onTestFinished(claude.close);
  const models = createModels({ claude: { apiKey: claude.apiKey, baseUrl: claude.url }, clock, ...options });
  return { claude, clock, models };
}

export const text = (words: string): Block => ({ type: "text", text: words });
export const user = (...content: Block[]): Message => ({ role: "user", content });
export const assistant = (...content: Block[]): Message => ({ role: "assistant", content });
export const resultsFor = (content: Block[], result = "ok"): Block[] =>
  content.flatMap((block) =>
    block.type === "tool_use" ? [{ type: "tool_result", tool_use_id: block.id, content: result }] : [],
  );

export const request = (overrides: Partial<ModelRequest> = {}): ModelRequest => ({
  model: SONNET,
  system: "You are one node of a tree.",
  tools: [{ name: "complete", description: "Finish.", inputSchema: { type: "object" } }],
  messages: [user(text("Your node: root"))],
  maxTokens: 1000,
  signal: new AbortController().signal,
  ...overrides,
});

export const failureOf = (attempt: Promise<unknown>): Promise<ModelError> =>
  attempt.then(
    () => Promise.reject(new Error("The call succeeded")),
    (error) => error,
  );
