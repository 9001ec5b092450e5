import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/database.ts";
import type { Clock } from "../../src/runtime/clock.ts";
import type { Runtime } from "../../src/runtime/runtime.ts";
import { DATABASES, eventually, heldRuns, startRuntime } from "../postgres/support.ts";
import { scratchFolder } from "../support/engine.ts";

const DAY_MS = 86_400_000;

function manualClock() {
  let now = Date.now();
  const timers = new Set<{ at: number; run(): void }>();
  const advance = (ms: number) => {
    now += ms;
    for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.run();
  };
  const clock: Clock = {
    now: () => now,
    after(ms, run) {
      const timer = { at: now + ms, run };
      timers.add(timer);
      if (ms <= 0) setImmediate(advance, 0);
      return () => timers.delete(timer);
    },
  };
  return { ...clock, advance };
}

/** Runs one more job, by which time any that was due before it has started. */
async function settle(runtime: Runtime) {
  const ran = new Promise<void>((resolve) => runtime.handle("marker", async () => void resolve()));
  await runtime.schedule({ kind: "marker", id: crypto.randomUUID() });
  await ran;
}

describe.for(DATABASES)("jobs on $name", ({ fresh }) => {
  const job = { kind: "work", id: "a" };

  test("requests during a run cause one more run, after it", async (context) => {
    const { runs, handler, ids } = heldRuns();
    const runtime = await startRuntime(await fresh(context), { work: handler });
    await runtime.schedule(job);
    await eventually(() => expect(runs).toHaveLength(1));
    for (let count = 0; count < 5; count++) await runtime.schedule(job);
    await runtime.schedule({ kind: "work", id: "b" });
    await eventually(() => expect(ids()).toEqual(["a", "b"]));

    runs[0]!.end();
    await eventually(() => expect(runs).toHaveLength(3));
    runs[2]!.end();
    await settle(runtime);
    await settle(runtime);
    expect(ids()).toEqual(["a", "b", "a"]);
  });

  test("a job for tomorrow does not hold up one for now, and a run says when the next is", async (context) => {
    const clock = manualClock();
    const { runs, handler } = heldRuns();
    const runtime = await startRuntime(await fresh(context), { work: handler }, { clock });
    const tomorrow = clock.now() + DAY_MS;
    await runtime.schedule({ ...job, at: tomorrow });
    await settle(runtime);
    expect(runs).toHaveLength(0);

    await runtime.schedule(job);
    await eventually(() => expect(runs).toHaveLength(1));
    runs[0]!.end(tomorrow);
    await settle(runtime);
    expect(runs).toHaveLength(1);
    clock.advance(DAY_MS);
    await eventually(() => expect(runs).toHaveLength(2));
  });

  test("a request during a run is not put off by the time that the run returns", async (context) => {
    const { runs, handler } = heldRuns();
    const runtime = await startRuntime(await fresh(context), { work: handler });
    await runtime.schedule(job);
    await eventually(() => expect(runs).toHaveLength(1));
    await runtime.schedule(job);
    runs[0]!.end(Date.now() + DAY_MS);
    await eventually(() => expect(runs).toHaveLength(2));
  });

  test("a write that fails enqueues nothing, and its neighbours commit", async (context) => {
    const { handler, ids } = heldRuns();
    const runtime = await startRuntime(await fresh(context), { work: handler });
    const broken = runtime.records.update("scope", "a", () => JSON.parse("{"), [job]);
    const sound = runtime.records.set("scope", "b", 1, { jobs: [{ kind: "work", id: "b" }] });
    await expect(broken).rejects.toThrow(SyntaxError);
    await sound;
    await settle(runtime);
    expect(ids()).toEqual(["b"]);
  });

  test("jobs that a stop cut short, or that were waiting, run in the next process", async (context) => {
    const url = await fresh(context);
    const clock = manualClock();
    const before = heldRuns();
    const first = await startRuntime(url, { work: before.handler }, { clock });
    await first.schedule(job, { kind: "work", id: "later", at: clock.now() + DAY_MS });
    await eventually(() => expect(before.ids()).toEqual(["a"]));
    await first.shut();

    const after = heldRuns();
    await startRuntime(url, { work: after.handler }, { clock });
    await eventually(() => expect(after.ids()).toEqual(["a"]));
    clock.advance(DAY_MS);
    await eventually(() => expect(after.ids()).toEqual(["a", "later"]));
  });

  test("events and mirrors run however many turns are waiting", async (context) => {
    const others = heldRuns();
    const runtime = await startRuntime(await fresh(context), { turn: heldRuns().handler, work: others.handler });
    await runtime.schedule(...Array.from({ length: 100 }, (_, at) => ({ kind: "turn", id: `tree${at}/1` })));
    await runtime.schedule(...Array.from({ length: 50 }, (_, at) => ({ kind: "work", id: `${at}` })));
    await eventually(() => expect(others.runs).toHaveLength(50));
  });

  test("a wide tree leaves room for another", async (context) => {
    const { handler, ids } = heldRuns();
    const runtime = await startRuntime(await fresh(context), { turn: handler });
    await runtime.schedule(...Array.from({ length: 30 }, (_, at) => ({ kind: "turn", id: `wide/${at}` })));
    await runtime.schedule({ kind: "turn", id: "small/1" });
    await eventually(() => expect(ids()).toContain("small/1"));
  });

  test("NUL and lone surrogates come back unchanged, and keep keys apart", async (context) => {
    const texts = ["a", "a\0", "a\0b", "a\ud800", "a\udfff", "a\ufffd", "a\uffff0000", "a\\u0000", "a😀", "a'; --"];
    const events: unknown[] = [];
    const runtime = await startRuntime(await fresh(context));
    runtime.attach({
      name: "test",
      onEvent: async ({ id, stream, payload }) => void events.push([id, stream, payload]),
    });
    for (const text of texts) {
      await runtime.records.set("scope\0", text, text, { lookup: text });
      await runtime.receive("test", { id: text, stream: text, payload: text });
    }
    expect(await runtime.records.all("scope\0")).toEqual(new Map(texts.map((text) => [text, text])));
    expect(await runtime.records.find("a\ud800")).toEqual([{ scope: "scope\0", key: "a\ud800", value: "a\ud800" }]);
    await eventually(() => expect(new Set(events)).toEqual(new Set(texts.map((text) => [text, text, text]))));
  });

  test("a database from a newer Cord is refused", async (context) => {
    const url = await fresh(context);
    const { db } = await openStore(url);
    await (db as any).insertInto("kysely_migration").values({ name: "999-next", timestamp: "2999" }).execute();
    await db.destroy();
    await expect(openStore(url)).rejects.toThrow("It was written by a newer Cord. Upgrade Cord");
  });
});

test("a terminal run's jobs stay in its lane, which one process owns", async () => {
  const url = join(scratchFolder(), "cord.db");
  const [server, terminal] = [heldRuns(), heldRuns()];
  const serving = await startRuntime(url, { work: server.handler });
  await (await startRuntime(url, { work: terminal.handler }, { lane: "run" })).schedule({ kind: "work", id: "a" });
  await expect(startRuntime(url, {}, { lane: "run" })).rejects.toThrow("Another Cord process is running that tree.");
  await settle(serving);
  expect([server.ids(), terminal.ids()]).toEqual([[], ["a"]]);
});
