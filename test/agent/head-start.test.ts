import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { byNode, call, complete, gate, inOrder, spawn } from "../fakes/script.ts";
import { startEngine } from "../support/engine.ts";

const step = (number: number) =>
  spawn({ name: `s${number}`, goal: "Step", prompt: "", blocked_by: number > 1 ? [`s${number - 1}`] : [] });
const chain = (length: number, nodes = {}) =>
  byNode({
    root: [[Array.from({ length }, (_, at) => step(at + 1)), complete("Planned")], complete("End")],
    "*": complete("Done"),
    ...nodes,
  });

describe.skipIf(process.env.CORD_TEST_DATABASE === "postgres")("on one server", () => {
  async function commitsFor(script, env = {}) {
    const cord = await startEngine(script, { env });
    const run = await cord.start("Goal");
    await run.finished();
    const { db } = cord.engine.runtime.store;
    return (await db.selectFrom("trees").select("version").executeTakeFirstOrThrow()).version;
  }

  test.each(["16", "1"])("each step of a chain takes one commit, with %s call slots", async (CORD_CONCURRENCY) => {
    const [short, long] = [
      await commitsFor(chain(2), { CORD_CONCURRENCY }),
      await commitsFor(chain(12), { CORD_CONCURRENCY }),
    ];
    expect(long - short).toBe(10);
  });

  test("a root is first called after one commit, once the server has its tools", async () => {
    const cord = await startEngine(() => complete("End"));
    await (await cord.start("First")).finished();
    const { id, finished } = await cord.start("Second");
    await finished();
    const versions = cord.engine.runtime.store.db.selectFrom("trees").select("version").where("id", "=", id);
    expect(await versions.execute()).toEqual([{ version: 2 }]);
  });

  test("each further turn of one node takes one commit", async () => {
    const looking = (turns: number) => byNode({ root: [...Array(turns).fill(call("read_tree")), complete("End")] });
    expect((await commitsFor(looking(6))) - (await commitsFor(looking(1)))).toBe(5);
  });
});

test("a call is reserved in the database before the model sees it", async () => {
  const reserved: number[] = [];
  const cord = await startEngine(async (turn) => {
    const { db } = cord.engine.runtime.store;
    reserved.push((await db.selectFrom("spend").select("reserved_micros").executeTakeFirstOrThrow()).reserved_micros);
    return chain(3)(turn);
  });
  await (await cord.start("Goal")).finished();
  expect(reserved.map((micros) => micros > 0)).toEqual(Array(5).fill(true));
});

test("a stop that shares a commit with a node's release leaves it uncalled, and its slot free", async () => {
  const slow = gate();
  const cord = await startEngine(chain(2, { s1: slow.hold(complete("Done")) }), { env: { CORD_CONCURRENCY: "1" } });
  const run = await cord.start("Goal");
  await slow.reached;
  const { runtime } = cord.engine;
  const submit = runtime.submit.bind(runtime);
  vi.spyOn(runtime, "submit").mockImplementation((id, command) => {
    const outcome = submit(id, command);
    if (command.type === "act" && command.node === 2) void submit(id, { type: "stop", node: 3, reason: "No." });
    return outcome;
  });
  slow.open();
  const tree = await run.finished();
  expect(cord.claude.requests.map(({ node }) => node)).toEqual(["root", "s1", "root"]);
  expect(tree.named("s2")).toMatchObject({ state: "cancelled", costMicros: 0 });
});

test("a commit that fails gives back the slot that it had set aside", async () => {
  const slow = gate();
  const cord = await startEngine(chain(2, { s1: slow.hold(complete("Done")) }), { env: { CORD_CONCURRENCY: "1" } });
  const run = await cord.start("Goal");
  await slow.reached;
  const save = vi.spyOn(cord.engine.runtime.trees, "save").mockRejectedValueOnce(new Error("The disk is full."));
  slow.open();
  expect((await run.finished()).root.result).toBe("End");
  expect(save.mock.settledResults[0]!.type).toBe("rejected");
  expect(cord.claude.requests.map(({ node }) => node)).toEqual(["root", "s1", "s2", "root"]);
});

test("a retry sets nothing aside while the old attempt is still in a tool", async () => {
  const lingering = gate();
  const run = async () => {
    await lingering.holdStart([])(undefined as never);
    return { text: "Late." };
  };
  const extraTools = [() => [{ name: "linger", description: "Ignores a stop.", input: z.object({}), run }]];
  const cord = await startEngine(chain(1, { s1: inOrder(call("linger"), complete("Done")) }), { extraTools });
  const tree = await cord.start("Goal");
  await lingering.reached;
  await tree.send({ type: "retry", node: "s1" });
  expect((await tree.tree()).header.reservedMicros).toBe(0);

  const restarted = cord.restart();
  lingering.open();
  await restarted;
  expect((await tree.finished()).header.spentMicros).toBeCloseTo(cord.claude.spentMicros, -2);
});

test("children start while their parent writes the rest of a plan", async () => {
  const writing = gate();
  const root = [step(1), writing.hold([step(2), complete("Planned")]), complete("End")];
  const cord = await startEngine(chain(0, { root }));
  const run = await cord.start("Goal");
  await run.until((tree) => tree.named("s1")?.state === "complete");
  writing.open();
  expect((await run.finished()).named("s2")!.state).toBe("complete");
  expect(cord.claude.requests[0]!.prompt).toContain("in up to three replies");
});

test("a plan that people must approve is asked for in one reply", async () => {
  const cord = await startEngine(() => complete("End"));
  await (await cord.start("Goal", { setup: { approvePlan: true } })).finished();
  expect(cord.claude.requests[0]!.prompt).not.toContain("three replies");
});
