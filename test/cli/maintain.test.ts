import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { treeScope } from "../../src/runtime/records.ts";
import { deleteTrees, prunableTrees, pruneBefore } from "../../src/store/maintenance.ts";
import { RECEIPTS } from "../../src/store/transact.ts";
import { ask, complete, EXAMPLE_GOAL, exampleTree } from "../fakes/script.ts";
import { testDatabaseUrl } from "../support/database.ts";
import { scratchFolder, startEngine } from "../support/engine.ts";
import { runCord } from "../support/process.ts";

const LONG_AGO = Date.now() - 100 * 86_400_000;

test("a backup taken while a server runs is private, and a server can carry on from it", async () => {
  const cwd = scratchFolder();
  const env = { DATABASE_URL: join(scratchFolder(), "cord.db") };
  const cord = await startEngine(exampleTree, { env });
  const run = await cord.start(EXAMPLE_GOAL);
  await run.until((tree) => tree.named("research")?.result && tree.named("users")?.state === "waiting");

  expect(await runCord(["backup", "copy.db"], { cwd, env })).toMatchObject({ code: 0, stderr: "" });
  const copy = join(cwd, "copy.db");
  const bytes = readFileSync(copy);
  expect(statSync(copy).mode & 0o777).toBe(0o600);
  expect((await runCord(["backup", "copy.db"], { cwd, env })).stderr).toContain("already exists");
  expect((await runCord(["backup", "nowhere/copy.db"], { cwd, env })).stderr).toContain("could not be written");
  expect(readFileSync(copy).equals(bytes)).toBe(true);
  expect(readdirSync(cwd)).toEqual(["copy.db"]);

  await cord.restart({ DATABASE_URL: copy });
  await run.answer("1K-10K");
  expect((await run.finished()).root.state).toBe("complete");
  expect(cord.claude.requests).toHaveLength(6);
});

test("backup leaves PostgreSQL to pg_dump, and prune refuses days that late events could outlast", async () => {
  const where = { cwd: scratchFolder(), env: { DATABASE_URL: "postgres://127.0.0.1/unused" } };
  expect((await runCord(["backup", "copy.db"], where)).stderr).toContain("pg_dump");
  for (const days of ["13", "soon"]) {
    expect((await runCord(["prune", "--days", days], { cwd: where.cwd })).stderr).toContain("a whole number from 14");
  }
});

async function server() {
  const cwd = scratchFolder();
  const env = { DATABASE_URL: await testDatabaseUrl(cwd) };
  const asks = ({ input, index }: any) =>
    index === 0 && input.includes("Wait") ? [ask({ question: "Well?" }), complete("Asked.")] : complete("Done.");
  const cord = await startEngine(asks, { env });
  const { runtime } = cord.engine;
  const age = async () => {
    await runtime.store.db.updateTable("trees").set({ updated_at: LONG_AGO }).execute();
    await runtime.store.db.updateTable("blobs").set({ used_at: LONG_AGO }).execute();
  };
  return {
    cord,
    runtime,
    db: runtime.store.db,
    age,
    prune: (...args: string[]) => runCord(["prune", ...args], { cwd, env }),
  };
}

test("prune deletes all of an old finished tree, and nothing that another tree needs", async () => {
  const { cord, runtime, db, age, prune } = await server();
  const put = (text: string) => runtime.blobs.put(Buffer.from(text));
  const [onlyOld, shared] = [await put("only the old tree's"), await put("a file in both")];
  const snapshot = await put(JSON.stringify({ overlay: [["a.txt", { blob: shared }]] }));
  const old = await cord.start("Finish", { context: `${onlyOld} ${shared}` });
  await old.finished();
  await runtime.submit(old.id, { type: "notice", text: "Noted." }, "a key");
  await runtime.records.set(treeScope(old.id, "test"), "post", 1);
  await runtime.schedule({ kind: "test.mirror", id: old.id, at: Date.now() + 1e9 });
  const waiting = await cord.start("Wait", { context: snapshot });
  await waiting.question();
  await age();
  const recent = await cord.start("Finish");
  await recent.finished();
  const justStored = await put("for a tree that is about to start");
  const event = { surface: "test", stream: "s", received_at: LONG_AGO, payload: null };
  const events = [
    { ...event, id: "old" },
    { ...event, id: "unhandled", payload: "{}" },
    { ...event, id: "new", received_at: Date.now() },
  ];
  await db.insertInto("events").values(events).execute();
  await db
    .insertInto("spend")
    .values({ scope: "test", day: "2001-01-01", spent_micros: 1, reserved_micros: 0 })
    .execute();
  const everything = async () => {
    const tables = ["trees", "setups", "nodes", "entries", "command_keys", "records", "jobs"] as const;
    return JSON.stringify(await Promise.all(tables.map((table) => db.selectFrom(table).selectAll().execute())));
  };
  const column = async (table: any, name: any) =>
    (await db.selectFrom(table).select(name).execute()).map((row: any) => row[name]).sort();

  expect((await prune()).stdout).toBe("1 tree finished more than 90 days ago. Add --yes to delete.\n");
  expect(await everything()).toContain(old.id);
  expect((await prune("--yes")).stdout).toBe("Deleted 1 tree and 1 stored file.\n");

  expect(await everything()).not.toContain(old.id);
  expect(await column("trees", "id")).toEqual([waiting.id, recent.id].sort());
  expect(await column("blobs", "hash")).toEqual([shared, snapshot, justStored].sort());
  expect(await column("events", "id")).toEqual(["new", "unhandled"]);
  expect(await column("spend", "day")).toHaveLength(1);
  expect(await runtime.submit(old.id, { type: "retry", node: 1 })).toMatchObject({ status: "refused" });
  await waiting.answer("Yes");
  expect((await waiting.finished()).root.state).toBe("complete");
});

test("a tree stays if it is reopened after being chosen, or has a call in flight", async () => {
  const { cord, runtime, db, age } = await server();
  const [reopened, paying] = [await cord.start("Finish"), await cord.start("Finish")];
  await reopened.finished();
  const { header } = await paying.finished();
  await age();
  const chosen = await prunableTrees(runtime.store, LONG_AGO + 1);
  expect(chosen).toHaveLength(2);

  await reopened.send({ type: "guide", text: "One more thing." });
  const inFlight = JSON.stringify({ ...header, reservedMicros: 1 });
  await db.updateTable("trees").set({ header: inFlight }).where("id", "=", paying.id).execute();
  expect(await deleteTrees(runtime.store, LONG_AGO + 1, chosen)).toBe(0);
});

test("a request that started no tree goes once its last post is old, and stays if its age is unknown", async () => {
  const { cord, runtime, db } = await server();
  const waiting = await cord.start("Wait");
  await waiting.question();
  const [old, retried, unposted] = ["a", "b", "c"].map((digit) => digit.repeat(16));
  const shapedLikeAnId = "github:123456#78";
  const save = (id, owner, value) => runtime.records.set(treeScope(id, `test-${owner}`), "key", value);
  for (const id of [old, retried, unposted, shapedLikeAnId, waiting.id]) {
    await save(id, "proposal", { goal: "Someone's words" });
    if (id !== unposted) await save(id, "posted", { triedAt: LONG_AGO });
  }
  await save(retried, "again", { triedAt: Date.now() });
  const scopes = async () => {
    const rows = await db.selectFrom("records").select("scope").where("scope", "like", "%/test-%").execute();
    return rows.map(({ scope }) => scope).sort();
  };
  const others = (await scopes()).filter((scope) => !scope.startsWith(old!));

  await pruneBefore(runtime.store, LONG_AGO + 1);

  expect(others).toHaveLength(8);
  expect(await scopes()).toEqual(others);
});

test("only the receipts of servers that have long stopped writing go", async () => {
  const { runtime } = await server();
  await runtime.records.set(RECEIPTS, "gone", { serial: 7, at: LONG_AGO });
  await runtime.records.set(RECEIPTS, "running", { serial: 7, at: Date.now() });
  const others = [...(await runtime.records.all(RECEIPTS)).keys()].filter((writer) => writer !== "gone");

  await pruneBefore(runtime.store, LONG_AGO + 1);

  expect([...(await runtime.records.all(RECEIPTS)).keys()].sort()).toEqual(others.sort());
});
