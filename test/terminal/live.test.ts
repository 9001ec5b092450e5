import { spawn as spawnProcess, spawnSync } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { fitTree } from "../../src/terminal/render.ts";
import { ask, byNode, complete, gate, spawn } from "../fakes/script.ts";
import { startEngine } from "../support/engine.ts";
import { builtCli, cleanEnv } from "../support/process.ts";
import { terminal } from "./fixture.ts";

test("at a terminal, a line begun before a question appeared does not answer it", async ({ skip }) => {
  const hasScript = spawnSync("script", ["--version"]).status === 0;
  skip(!hasScript && !process.env.CORD_TEST_REQUIRE, "util-linux's script is needed to make a terminal");
  const planning = gate();
  const plan = planning.hold([ask({ question: "Which colour?", options: ["Red", "Blue"] }), complete("Asked.")]);
  const { cwd, claude } = await terminal(byNode({ root: [plan, ({ input }) => complete(input)] }));
  const model = { ANTHROPIC_API_KEY: claude.apiKey, ANTHROPIC_BASE_URL: claude.url };
  const env = cleanEnv(cwd, { ...model, NODE: process.execPath, CLI: await builtCli() });
  const child = spawnProcess("script", ["-qec", '"$NODE" "$CLI" run Order', "/dev/null"], { cwd, env });
  onTestFinished(() => void child.kill());
  let screen = "";
  child.stdout.on("data", (chunk) => {
    screen += chunk;
  });
  const shows = (text: string) => vi.waitFor(() => expect(screen).toContain(text), 30_000);

  await shows("[active] GOAL Order");
  child.stdin.write("Red");
  await shows("Red");
  planning.open();
  await shows("Question #2");
  child.stdin.write("\r");
  await shows("Not used");
  child.stdin.write("2\r");
  expect(await once(child, "close")).toEqual([0, null]);
  expect(screen).toContain("answer: Blue");
});

test("a tree taller than the window gives up its finished work first", async () => {
  const workers = Array.from({ length: 8 }, (_, at) => spawn({ goal: `Task ${at}`, prompt: "" }));
  const plan = [...workers, ask({ question: "Well?" }), complete("Planned.")];
  const cord = await startEngine(byNode({ root: [plan], "*": complete("Done.") }));
  const tree = await (await cord.start("Wide")).until((now) => now.nodes().filter(({ result }) => result).length === 8);

  for (let rows = 1; rows < 25; rows++) expect(fitTree(tree, rows).length).toBeLessThanOrEqual(rows);
  expect(fitTree(tree, 24).join("\n")).toContain("result: Done.");
  expect(fitTree(tree, 5).join("\n")).toMatch(/#1 .*\n.*#10\n.*ASK Well\?\n.*\n.*Not shown: 8 of 10 nodes\.$/);
});
