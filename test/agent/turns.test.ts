import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/runtime/tool.ts";
import {
  ask,
  brokenStream,
  byNode,
  call,
  complete,
  fork,
  gate,
  httpError,
  inOrder,
  refuse,
  say,
  spawn,
  stopWith,
  streamError,
} from "../fakes/script.ts";
import { startEngine } from "../support/engine.ts";

const task = (name: string, fields = {}) => ({ name, goal: `Do ${name}`, prompt: `Prompt for ${name}`, ...fields });
/** Waits pass a hundred times faster. */
function fastClock() {
  const started = Date.now();
  return {
    now: () => started + (Date.now() - started) * 100,
    after(ms: number, run: () => void) {
      const timer = setTimeout(run, ms / 100);
      return () => clearTimeout(timer);
    },
  };
}

test("a root that can answer directly takes one call", async () => {
  const cord = await startEngine(() => say("Four."));
  expect((await (await cord.start("2 + 2?")).finished()).root.result).toBe("Four.");
  expect(cord.claude.requests).toHaveLength(1);
});

test("a fork has its parent's conversation, a spawn does not, and each tier has its model", async () => {
  const plan = [say("Parent's musing"), fork(task("f")), spawn(task("s", { model: "fast" })), complete("Planned")];
  const cord = await startEngine(byNode({ root: [plan, complete("End")], "*": complete("Done") }));
  await (await cord.start("Goal")).finished();
  const request = (node: string) => cord.claude.requests.find((each) => each.node === node)!;
  expect(request("f").prompt).toContain("Parent's musing");
  expect(request("f").usage.cache_read_input_tokens).toBeGreaterThan(0);
  expect(request("s").prompt).not.toContain("Parent's musing");
  expect([request("f").body.model, request("s").body.model]).toEqual(["claude-sonnet-5-6", "claude-haiku-5-5"]);
});

test.each([
  { forks: 4, tokens: 10_000, writers: 1 },
  { forks: 10, tokens: 1_000, writers: 1 },
  { forks: 2, tokens: 1_000, writers: 2 },
])("of $forks forks with $tokens new tokens in common, $writers write them to the cache", async (each) => {
  const forks = Array.from({ length: each.forks }, (_, at) => fork(task(`f${at}`)));
  const script = byNode({
    root: [[say("long".repeat(each.tokens)), forks, complete("Planned")], complete("End")],
    "*": complete("Done"),
  });
  const cord = await startEngine(script, { claude: { firstTokenMs: 300 } });
  await (await cord.start("Goal")).finished();
  const writers = cord.claude.requests.filter(
    ({ node, usage }) => node !== "root" && usage.cache_creation_input_tokens > each.tokens,
  );
  expect(writers).toHaveLength(each.writers);
});

test("a tree that something still holds moves on with its commits, however many others come between", async () => {
  const cord = await startEngine(byNode({ root: [[ask({ question: "Well?" }), complete("Asked")], complete("End")] }));
  const run = await cord.start("Goal");
  await run.question();
  const held = await run.tree();
  const others = Array.from({ length: 600 }, () => cord.start("Other", { setup: { externalRoot: true } }));
  await Promise.all(others);
  await run.answer("Yes");
  await run.finished();
  expect(held.root.result).toBe("End");
});

test("bad arguments and unknown tools go back to the agent, and void the reply", async () => {
  const wrong = [spawn({ goal: 1 }), call("teleport"), complete("Too soon")];
  const cord = await startEngine(byNode({ root: [wrong, ({ input }) => complete(input)] }));
  const { root } = await (await cord.start("Goal")).finished();
  expect(root.result).toMatch(/Bad arguments for spawn.*no tool named teleport.*Not applied/s);
});

test("a process that dies while applying a reply leaves one result per call and one child of each", async () => {
  let runs = 0;

  const hang = gate();
  const tool = defineTool({
    name: "slow",
    description: "Hangs the first time.",
    input: z.object({}),
    async run(_, { signal }) {
      if (++runs > 1) return { text: "Ready" };
      hang.hold([])({} as never);
      return new Promise((_resolve, reject) => signal.addEventListener("abort", reject));
    },
  });
  const reply = [ask({ question: "Why?" }), call("slow"), spawn(task("a")), complete("Planned")];
  const script = byNode({ root: [reply, complete("End")], a: complete("Done") });
  const cord = await startEngine(script, { surfaces: [{ name: "test", tools: () => [tool] }] });
  const run = await cord.start("Goal");
  await hang.reached;
  await cord.restart();
  await run.answer("Because");

  expect((await run.finished()).nodes().map(({ kind }) => kind)).toEqual(["goal", "ask", "spawn"]);
  expect(cord.claude.requests.map(({ node }) => node)).toEqual(["root", "a", "root"]);
});

test("stopping a node aborts its call, which is charged as reserved", async () => {
  const slow = gate();
  const cord = await startEngine(slow.hold(complete("Late")));
  const run = await cord.start("Goal");
  await slow.reached;
  const { reservedMicros } = (await run.tree()).header;
  await run.send({ type: "stop", reason: "Stopped." });
  expect((await run.finished()).header.spentMicros).toBe(reservedMicros);
  await expect.poll(() => cord.claude.requests[0]?.aborted).toBe(true);
});

test("guidance reaches a running node at its next turn", async () => {
  const slow = gate();
  const cord = await startEngine(byNode({ root: [slow.hold(complete("First try")), ({ input }) => complete(input)] }));
  const run = await cord.start("Goal");
  await slow.reached;
  await run.send({ type: "guide", text: "Be brief" });
  slow.open();
  expect((await run.finished()).root.result).toContain("Guidance from maintainer:\nBe brief");
});

test("replies that are always truncated get larger retries, and then fail visibly", async () => {
  const cord = await startEngine(() => stopWith("max_tokens", complete("Half")));
  const { root } = await (await cord.start("Goal")).finished();
  expect(root).toMatchObject({ state: "failed", reason: "The model's replies kept running past the output limit." });
  expect(cord.claude.requests.map(({ body }) => body.max_tokens)).toEqual([16_000, 32_000, 64_000]);
});

test.each([
  ["a broken stream", [complete("Lost"), brokenStream()]],
  ["an error in the stream", [complete("Lost"), streamError()]],
  ["a 429", httpError(429, { retryAfter: 2 })],
  ["a 529", httpError(529)],
  ["a 500", httpError(500)],
  ["a reply that broke its schema", stopWith("schema_enforcement_failed", complete("Lost"))],
  ["an empty reply", stopWith("end_turn")],
  ["a paused turn", stopWith("pause_turn", say("Lost"))],
  ["a full context", stopWith("model_context_window_exceeded", complete("Lost"))],
])("after %s the node carries on", async (_, fault) => {
  const cord = await startEngine(inOrder(fault, complete("Good")), { clock: fastClock() });
  expect((await (await cord.start("Goal")).finished()).root.result).toBe("Good");
  expect(cord.claude.requests).toHaveLength(2);
});

test("a refusal fails the node, cancels its dependent with the reason, and wakes the parent", async () => {
  const plan = [spawn(task("a")), spawn(task("b", { blocked_by: ["a"] })), complete("Planned")];
  const cord = await startEngine(byNode({ root: [plan, ({ input }) => complete(input)], a: refuse("cyber") }));
  expect((await (await cord.start("Goal")).finished()).root.result).toContain("a failed: The model declined this task");
});

test("a follow-up that always errors is tried a capped number of times, across restarts, and ends once", async () => {
  const cord = await startEngine(byNode({ root: [complete("First"), httpError(500)] }), { clock: fastClock() });
  const run = await cord.start("Goal");
  await run.finished();
  await run.send({ type: "guide", text: "More" });
  await run.until(({ root }) => root.attempt?.strikes?.broken === 3);
  await cord.restart();
  expect((await run.finished()).root.endings?.map(({ state }) => state)).toEqual(["complete", "failed"]);
  expect(cord.claude.requests).toHaveLength(1 + 6);
});

test("a bad key pauses the tree and says why, and it resumes once the key is fixed", async () => {
  const options = { env: { ANTHROPIC_API_KEY: "wrong-key" }, clock: fastClock(), allowRejected: true };
  const cord = await startEngine(() => complete("Done"), options);
  const run = await cord.start("Goal");
  const { root, header } = await run.until(({ root }) => root.hold);
  expect(root.hold?.reason).toContain("ANTHROPIC_API_KEY");
  expect(header.spentMicros).toBe(0);
  await cord.restart({ ANTHROPIC_API_KEY: cord.claude.apiKey });
  expect((await run.finished()).root.result).toBe("Done");
});

test("a conversation that nears its window is handed on with notes, and its thinking stays valid", async () => {
  const big = defineTool({
    name: "big",
    description: "Much text.",
    input: z.object({}),
    run: async () => ({ text: "data ".repeat(11_000) }),
  });
  const script = ({ input }: any) => {
    if (input.includes("Your context is nearly full")) return say("Read most of it.");
    return input.includes("Your notes") ? complete(input) : call("big");
  };
  const cord = await startEngine(script, {
    env: { CORD_MODEL: "claude-haiku-4-5" },
    surfaces: [{ name: "test", tools: () => [big] }],
  });
  const { root } = await (await cord.start("Read everything")).finished();
  expect(root.result).toMatch(/Your goal: Read everything.*Read most of it/s);
  expect(cord.claude.requests.at(-1)?.body.messages).toHaveLength(1);
});

test("call slots go round the trees in turn", async () => {
  const slow = gate();
  const wide = [Array.from({ length: 10 }, (_, at) => spawn(task(`w${at}`))), complete("Planned")];
  const root = ({ prompt }: any) => (prompt.includes("Your goal: Wide") ? wide : complete("Small"));
  const cord = await startEngine(byNode({ root: [root, complete("End")], "*": slow.hold(complete("Done")) }), {
    env: { CORD_CONCURRENCY: "1" },
  });
  const first = await cord.start("Wide");
  await slow.reached;
  const second = await cord.start("Small");
  slow.open();
  await Promise.all([first.finished(), second.finished()]);
  expect(cord.claude.requests.findIndex(({ prompt }) => prompt.includes("Your goal: Small"))).toBeLessThan(6);
});
