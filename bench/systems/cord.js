import { isFinished, object, openQuestions, string } from "../../dist/library.js";
import { openCord, PERSON } from "./engine.js";
import { serveSystem } from "./harness.js";

function documentTool(documents) {
  const tool = {
    name: "read_document",
    description: "Read a design document.",
    input: object({ name: string() }),
    run: ({ name }) => ({ text: documents[name] }),
  };
  return () => [tool];
}

serveSystem(async ({ documents, answer, ...settings }) => {
  const cord = await openCord(settings, documents ? [documentTool(documents)] : []);
  return async (goal) => {
    const tree = await cord.start(goal);
    for (;;) {
      const node = await cord.until(tree, (now) => (isFinished(now.root) ? now.root : openQuestions(now)[0]));
      if (!node.question) return node.result ?? node.reason;
      await cord.runtime.submit(tree.id, { type: "answer", node: node.id, by: PERSON, text: answer });
    }
  };
});
