import { expect, test } from "vitest";
import { EXAMPLE_GOAL, exampleTree } from "../fakes/script.ts";
import { startEngine } from "../support/engine.ts";

test("the example tree takes six calls, and a restart while it waits costs none", async () => {
  const cord = await startEngine(exampleTree);
  const run = await cord.start(EXAMPLE_GOAL);
  await run.until((tree) => tree.named("research")?.result && tree.named("users")?.state === "waiting");
  await cord.restart();
  await run.answer("1K-10K");

  const tree = await run.finished();
  expect(tree.root.result).toContain("At 1K-10K concurrent users");
  expect(cord.claude.requests).toHaveLength(6);
  expect(tree.header.spentMicros).toBeCloseTo(cord.claude.spentMicros, -2);
});
