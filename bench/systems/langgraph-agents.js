import { ChatAnthropic } from "@langchain/anthropic";
import { createAgent } from "langchain";
import { serveSystem } from "./harness.js";
import { planAndRun } from "./langgraph.js";
import { chatOptions } from "./peers.js";

serveSystem((settings) => {
  // Built once and invoked for each node. It saves its conversation through the graph's saver.
  const agent = createAgent({ model: new ChatAnthropic(chatOptions(settings)), tools: [] });
  return planAndRun(settings.database, async (messages) => (await agent.invoke({ messages })).messages.at(-1).text);
});
