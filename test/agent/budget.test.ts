import { expect, test } from "vitest";
import { waitingFor } from "../../src/tree/view.ts";
import { byNode, call, complete, type Script, say, spawn } from "../fakes/script.ts";
import { startEngine } from "../support/engine.ts";

const essay = say("word ".repeat(8_000));
const greedy: Script = ({ input }) =>
  input.includes("The budget is spent")
    ? complete("What there is.")
    : [essay, ...[1, 2, 3].map(() => spawn({ goal: "More", prompt: "More" })), complete("Planned.")];

test("a model that always spawns three children spends at most its $1, and can still wrap up", async () => {
  const cord = await startEngine(greedy, { env: { CORD_BUDGET: "1" } });
  const run = await cord.start("Grow");
  expect((await run.question()).question?.options).toEqual(["Add $1.00", "Wrap up with what there is"]);
  await run.answer("Wrap up with what there is");

  const tree = await run.finished();
  expect(tree.root.result).toBe("What there is.");
  expect(cord.claude.spentMicros).toBeGreaterThan(800_000);
  expect(cord.claude.spentMicros).toBeLessThanOrEqual(1_000_000);
  expect(tree.header.spentMicros).toBeCloseTo(cord.claude.spentMicros, -3);
});

test("adding budget carries on from where the tree stopped", async () => {
  const cord = await startEngine(() => complete("Done."), { env: { CORD_BUDGET: "0.02" } });
  const run = await cord.start("Anything");
  await run.question();
  expect(await run.answer("perhaps")).toMatchObject({ status: "refused" });
  expect(await run.send({ type: "budget", micros: 51e6 })).toMatchObject({ reason: expect.stringContaining("$50.00") });
  expect(cord.claude.requests).toEqual([]);
  await run.send({ type: "budget", micros: 1e6 });
  expect((await run.finished()).root.result).toBe("Done.");
});

test("trees share the daily budget, and one that must wait says until when", async () => {
  const cord = await startEngine(() => [essay, complete("Done.")], { env: { CORD_DAILY_BUDGET: "0.14" } });
  await (await cord.start("First")).finished();
  const tree = await (await cord.start("Second")).until(({ root }) => root.hold);
  expect(waitingFor(tree, tree.root, String)).toMatch(/^the daily budget to renew, at \d{4}-\d\d-\d\d 00:00 UTC$/);
  expect(cord.claude.spentMicros).toBeLessThanOrEqual(140_000);
});

test("searches are charged to the node, and their sources stay in its result", async () => {
  const cord = await startEngine(byNode({ root: [call("web_search", { query: "graphql" }), complete("Found.")] }));
  const tree = await (await cord.start("Look it up")).finished();
  expect(tree.root.result).toBe("Found.\n\nSources:\n- https://example.com/result");
  expect(tree.root.costMicros).toBeGreaterThan(10_000);
  expect(tree.root.costMicros).toBeCloseTo(cord.claude.spentMicros, -2);
});

test("a tree with a private repository asks once per domain before it fetches", async () => {
  const fetch = (url: string) => call("web_fetch", { url });
  const pages = [
    "https://docs.example.com/a",
    "https://other.example/a",
    "https://other.example/b",
    "https://example.com.evil.example/?secret",
  ];
  const cord = await startEngine(byNode({ root: [...pages.map(fetch), ({ input }) => complete(input)] }));
  const repository = { surface: "none", name: "acme/api", commit: "c", private: true };
  const run = await cord.start("Read", { repository, setup: { webDomains: ["example.com"], changeCode: false } });
  const fetched = () => cord.claude.requests.filter(({ body }) => body.tools.length === 1);

  expect((await run.question()).goal).toContain("`other.example`");
  expect(fetched()).toHaveLength(1);
  await cord.restart();
  await run.answer("yes");
  expect((await run.question()).goal).toContain("`example.com.evil.example`");
  await run.answer("no");
  expect((await run.finished()).root.result).toContain("did not approve");
  expect(fetched()).toHaveLength(3);
});

test("a search waits for calls in flight instead of being refused", async () => {
  const searches = [1, 2, 3].map((count) => call("web_search", { query: `query ${count}` }));
  const env = { CORD_BUDGET: "0.4", CORD_MODEL_FAST: "claude-sonnet-5-6" };
  const cord = await startEngine(byNode({ root: [searches, ({ input }) => complete(input)] }), { env });
  const { root } = await (await cord.start("Look it up")).finished();
  expect(root.result?.match(/Scripted search findings/g)).toHaveLength(3);
  expect(cord.claude.requests).toHaveLength(5);
});

test("a reply that was stopped halfway does not run on after a follow-up", async () => {
  const reply = [call("web_fetch", { url: "https://other.example" }), spawn({ goal: "More", prompt: "" })];
  const cord = await startEngine(byNode({ root: [reply, ({ input }) => complete(input)] }));
  const repository = { surface: "none", name: "acme/api", commit: "c", private: true };
  const run = await cord.start("Read", { repository, setup: { changeCode: false } });
  await run.question();
  await run.send({ type: "stop", reason: "Stopped." });
  await run.send({ type: "guide", text: "Do not use the web" });
  expect((await run.finished()).root.result).toMatch(/Not run.*Not run.*Do not use the web/s);
});
