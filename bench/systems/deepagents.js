import { ChatAnthropic } from "@langchain/anthropic";
import { createDeepAgent } from "deepagents";
import { tool } from "langchain";
import { serveSystem } from "./harness.js";
import { chatOptions, newThread, openSaver } from "./peers.js";

const taking = (field) => ({ type: "object", properties: { [field]: { type: "string" } }, required: [field] });

serveSystem(({ documents, answer, ...settings }) => {
  const ask = tool(() => answer, { name: "ask_person", description: "Ask a person.", schema: taking("question") });
  const read = tool(({ name }) => documents[name], {
    name: "read_document",
    description: "Read a design document.",
    schema: taking("name"),
  });
  // It turns prompt caching on by itself for a Claude model.
  const agent = createDeepAgent({
    model: new ChatAnthropic(chatOptions(settings)),
    checkpointer: openSaver(settings.database),
    tools: documents ? [ask, read] : [ask],
    subagents: [{ name: "fork", description: "Does one task.", mode: "fork" }],
  });
  return async (goal) => {
    const messages = [{ role: "user", content: `Your node: root\n${goal}` }];
    return (await agent.invoke({ messages }, newThread())).messages.at(-1).text;
  };
});
