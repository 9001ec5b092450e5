import { entrypoint, task } from "@langchain/langgraph";
import { newThread, openSaver } from "./peers.js";

/** Cord cuts the results given to one call to this much in all, so the peers are spared the rest too. */
const INPUT_CHARS = 400_000;

const user = (content) => ({ role: "user", content });

/**
 * Plans, runs each step the moment its needs are met, and sums up. The functional API has no rounds, unlike
 * `StateGraph`. `reply` is a function from messages to text.
 */
export function planAndRun(database, reply) {
  const node = task("node", reply);
  const graph = entrypoint({ name: "tree", checkpointer: openSaver(database) }, async (goal) => {
    const opening = user(`Your node: root\n${goal}`);
    const plan = await node([opening]);
    const results = new Map();
    for (const step of JSON.parse(plan)) {
      const brief = (given) => [goal, `Your node: ${step.name}`, step.goal, step.prompt, ...given].join("\n");
      const needed = Promise.all(step.needs.map((name) => results.get(name)));
      results.set(
        step.name,
        needed.then((given) => node([user(brief(given))])),
      );
    }
    const all = (await Promise.all(results.values())).map((result) => result.slice(0, INPUT_CHARS / results.size));
    return node([opening, { role: "assistant", content: plan }, user(all.join("\n"))]);
  });
  return (goal) => graph.invoke(goal, newThread());
}
