import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import pLimit from "p-limit";

export const MAX_TOKENS = 16_000;

/** With the saver's own settings, on the build of SQLite that Cord uses. */
export function openSaver(path) {
  const Database = createRequire(new URL("../../package.json", import.meta.url))("better-sqlite3");
  return new SqliteSaver(new Database(path));
}

/** The peers do not stream, which costs them less, so a call holds its slot until `fetch` resolves. */
export function fetchWithin(slots) {
  const limit = pLimit(slots);
  return (url, init) => limit(() => fetch(url, init));
}

export function chatOptions({ url, apiKey, model, slots }) {
  return { model, apiKey, anthropicApiUrl: url, maxTokens: MAX_TOKENS, clientOptions: { fetch: fetchWithin(slots) } };
}

export const newThread = () => ({ configurable: { thread_id: randomUUID() } });
