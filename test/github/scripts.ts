import { ask, byNode, complete, type Script, spawn } from "../fakes/script.ts";
import { startCord } from "../support/server.ts";
import type { StackOptions } from "../support/stack.ts";

export const SIZES = { name: "size", question: "How many users?", options: ["<1K", "1K-10K", ">10K"] };
export const done = byNode({ root: complete("All done.") });
export const task = (name: string, more = {}) => spawn({ name, goal: `Do ${name}`, prompt: "Go.", ...more });
export const withConfig = (yaml: string) => ({ repo: { files: { ".github/cord.yml": yaml } } });

/** The root makes these calls, and then repeats what it was told of them. */
export const planning = (calls: any[], nodes = {}): Script =>
  byNode({
    root: [[...calls, complete("Planned.")], ({ input }) => complete(`Heard: ${input.slice(-2000)}`)],
    "*": ({ node }) => complete(`Result of ${node}.`),
    ...nodes,
  });

/** A tree that has put its questions. */
export async function asking(questions: object[] = [SIZES], options: StackOptions = {}) {
  const cord = await startCord(planning(questions.map(ask)), options);
  const issue = await cord.open();
  await cord.github.until(() => cord.comments(issue, "/cord answer").length === questions.length);
  await cord.idle();
  const node = async (name: string) => (await cord.runtime.tree((await cord.trees())[0]!.id))!.named(name)!;
  return { cord, issue, question: cord.comments(issue, "/cord answer")[0]!, node };
}
