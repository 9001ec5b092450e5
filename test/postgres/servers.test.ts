import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { openStore } from "../../src/database.ts";
import { defaultSetup } from "../../src/runtime/defaults.ts";
import { byNode, complete, gate, spawn } from "../fakes/script.ts";
import { query } from "../support/database.ts";
import { PERSON, startEngine } from "../support/engine.ts";
import { eventually, heldRuns, postgresUrl, startRelay, startRuntime } from "./support.ts";

const times = <Value>(length: number, make: (at: number) => Value) => Array.from({ length }, (_, at) => make(at));

test("servers that start together migrate once, and each takes only the turns that it can run", async (context) => {
  const url = await postgresUrl(context);
  const held = times(3, heldRuns);
  const servers = await Promise.all(held.map(({ handler }) => startRuntime(url, { turn: handler })));
  expect(await query(url, "select name from kysely_migration where name like '001%'")).toHaveLength(1);

  await servers[0]!.schedule(...times(20, (at) => ({ kind: "turn", id: `tree${at}/1` })));
  await eventually(() => expect(held.map(({ runs }) => runs.length)).toEqual([2, 2, 2]));
});

test("one job never runs on two servers at once, and a run follows the last request", async (context) => {
  const url = await postgresUrl(context);
  let [running, most, seen] = [0, 0, 0];
  const work = async () => {
    most = Math.max(most, ++running);
    seen = (await servers[0]!.records.get<number>("count", "a"))!;
    await sleep(5);
    running--;
    return undefined;
  };
  const servers = await Promise.all(times(3, () => startRuntime(url, { work })));
  await Promise.all(
    servers.map(async ({ records }) => {
      for (let at = 0; at < 30; at++) {
        await records.update<number>("count", "a", (count = 0) => count + 1, [{ kind: "work", id: "a" }]);
      }
    }),
  );
  await eventually(() => expect(seen).toBe(90));
  expect(most).toBe(1);
});

test("a stop aborts a model call on another server", async (context) => {
  const url = await postgresUrl(context);
  const slow = gate();
  const cord = await startEngine(slow.hold(complete("Too late.")), { env: { DATABASE_URL: url } });
  const run = await cord.start("Think.");
  await slow.reached;
  await (await startRuntime(url)).submit(run.id, { type: "stop", by: PERSON, node: 1, reason: "Stopped." });
  await eventually(() => expect(cord.claude.requests[0]!.aborted).toBe(true));
  expect((await run.finished()).root.state).toBe("cancelled");
});

test("one key starts one tree, whichever servers receive it", async (context) => {
  const url = await postgresUrl(context);
  const cord = await startEngine(() => complete("Done."), { env: { DATABASE_URL: url } });
  const servers = await Promise.all(times(3, () => startRuntime(url, {}, { concurrency: 0 })));
  const setup = defaultSetup(cord.engine.defaults, { place: "a", starter: PERSON, surfaces: {}, dailyScope: "a" });
  const outcomes = await Promise.all(servers.map((server) => server.start({ goal: "Once.", setup }, "key")));
  expect(outcomes.map(({ status }) => status).sort()).toEqual(["done", "repeat", "repeat"]);
});

test("the daily budget holds across servers", async (context) => {
  const env = { DATABASE_URL: await postgresUrl(context), CORD_DAILY_BUDGET: "1.5", CORD_CONCURRENCY: "4" };
  const planning = gate();
  const plan = [...times(8, (at) => spawn({ name: `n${at}`, goal: "Write.", prompt: "" })), complete("Planned.")];
  const script = byNode({ root: [planning.hold(plan), complete("Done.")], "*": complete("word ".repeat(12_000)) });
  const cords = await Promise.all(times(2, () => startEngine(script, { env })));
  const runs = await Promise.all(times(6, (at) => cords[at % 2]!.start("Write a lot.")));
  // Six calls at once are more than one server can make.
  await eventually(() => expect(cords.flatMap(({ claude }) => claude.requests)).toHaveLength(6));
  planning.open();
  await eventually(async () => {
    const nodes = (await Promise.all(runs.map((run) => run.tree()))).flatMap((tree) => tree.nodes());
    expect(nodes.some(({ hold }) => hold?.reason.includes("to renew"))).toBe(true);
  });

  const spent = cords.map(({ claude }) => claude.spentMicros);
  expect(Math.min(...spent)).toBeGreaterThan(0);
  expect(spent[0]! + spent[1]!).toBeGreaterThan(1_400_000);
  expect(spent[0]! + spent[1]!).toBeLessThanOrEqual(1_500_000);
});

test("a server whose job was taken over cannot write, and its run is aborted", async (context) => {
  const url = await postgresUrl(context);
  const relay = await startRelay(url);
  let late: { write: Promise<unknown>; signal: AbortSignal } | undefined;
  const stalled = await startRuntime(relay.url, {
    async work(_, signal) {
      if (late) return undefined;
      relay.cut();
      late = { signal, write: stalled.records.set("posts", "a", "stale").catch((error) => error.message) };
      return void (await late.write);
    },
  });
  await stalled.schedule({ kind: "work", id: "a" });
  await eventually(() => expect(late).toBeDefined());

  await query(url, "update pgboss.job set heartbeat_on = now() - interval '11 seconds'");
  const { runs, handler } = heldRuns();
  const next = await startRuntime(url, { work: handler });
  await eventually(() => expect(runs).toHaveLength(1));
  relay.down = false;
  expect(await late!.write).toBe("Another server has taken this job over.");
  expect(late!.signal.aborted).toBe(true);
  expect(await next.records.get("posts", "a")).toBeUndefined();
});

test("a transaction that stands still is given a time limit", async (context) => {
  const { db } = (await startRuntime(await postgresUrl(context))).store;
  const { rows } = await sql`show idle_in_transaction_session_timeout`.execute(db);
  expect(rows).toEqual([{ idle_in_transaction_session_timeout: "5s" }]);
});

test("a reply that arrives while the database is away is saved, not paid for again", async (context) => {
  const relay = await startRelay(await postgresUrl(context));
  const slow = gate();
  const cord = await startEngine(slow.hold(complete("Kept.")), { env: { DATABASE_URL: relay.url } });
  const run = await cord.start("Think.");
  await slow.reached;
  relay.cut();
  slow.open();
  await eventually(() => expect(cord.claude.requests[0]!.endedAt).toBeDefined());
  await sleep(200);
  relay.down = false;
  expect((await run.finished()).root.result).toBe("Kept.");
  expect(cord.claude.requests).toHaveLength(1);
});

test("a commit whose answer is lost is not made twice", async (context) => {
  const relay = await startRelay(await postgresUrl(context));
  const { records } = await startRuntime(relay.url);
  relay.loseNextCommit = true;
  expect(await records.update<number>("count", "a", (count = 0) => count + 1)).toBe(1);
  expect(relay.loseNextCommit).toBe(false);
  expect(await records.get("count", "a")).toBe(1);
});

test("servers that lock two records in opposite orders both get through", async (context) => {
  const url = await postgresUrl(context);
  const [one, two] = await Promise.all(times(2, () => startRuntime(url)));
  const add = ({ records }: any, keys: string[]) => keys.map((key) => records.update("n", key, (n = 0) => n + 1));
  const keys = times(20, String);
  await Promise.all([...add(one, keys), ...add(two, keys.toReversed())]);
  expect([...(await one!.records.all("n")).values()]).toEqual(times(20, () => 2));
});

test("no error quotes the password", async (context) => {
  const { host, username } = new URL(await postgresUrl(context));
  for (const password of ["hunter2", "a@hunter2/b", "12/hunter2", "hunter2#b", "hunter2?b", "a@hunter2?b"]) {
    const error = await openStore(`postgres://${username}:${password}@${host}/absent`).catch((thrown) => thrown);
    expect(error.message).toMatch(/^DATABASE_URL names a PostgreSQL database, which cannot be opened: \w/);
    expect(error.stack).not.toContain("hunter2");
  }
});
