import Anthropic from "@anthropic-ai/sdk";
import { serveSystem } from "./harness.js";
import { planAndRun } from "./langgraph.js";
import { fetchWithin, MAX_TOKENS } from "./peers.js";

serveSystem(({ url, apiKey, model, slots, database }) => {
  const claude = new Anthropic({ apiKey, baseURL: url, fetch: fetchWithin(slots) });
  return planAndRun(database, async (messages) => {
    const { content } = await claude.messages.create({ model, max_tokens: MAX_TOKENS, messages });
    return content.at(-1).text;
  });
});
