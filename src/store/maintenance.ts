import { setTimeout } from "node:timers/promises";
import { type RawBuilder, sql } from "kysely";
import { dayOf } from "../tree/budget.ts";
import type { Header } from "../tree/types.ts";
import { type Db, inChunks, locked, type Store } from "./schema.ts";
import { RECEIPTS, type SavedReceipt } from "./transact.ts";

const TREE_ID_CHARS = 16;
const TREES_PER_STEP = 50;

export interface Census {
  trees: { state: string; count: number }[];
  unhandledEvents: number;
  dueJobs: number;
}

/** Counts only. It reads no node and no conversation. */
export async function takeCensus({ db, dialect }: Store, lane: string, now: number): Promise<Census> {
  const count = sql<number>`cast(count(*) as integer)`.as("count");
  const trees = await db.selectFrom("trees").select(["state", count]).groupBy("state").execute();
  const events = await db.selectFrom("events").select(count).where("payload", "is not", null).executeTakeFirstOrThrow();
  // On PostgreSQL a server's job moves to pg-boss once it is due.
  const due =
    dialect === "postgres" ? sql`pgboss.job where state <= 'active'` : sql`jobs where lane = ${lane} and at <= ${now}`;
  const jobs = await sql<{ count: number }>`select ${count} from ${due}`.execute(db);
  return { trees, unhandledEvents: events.count, dueJobs: jobs.rows[0]?.count ?? 0 };
}

/** Throws unless Cord's tables can be read. */
export async function checkDatabase(db: Db): Promise<void> {
  await db.selectFrom("trees").select("id").limit(1).execute();
}

/** Writes one consistent state of a SQLite database into an empty file, without holding up writers. */
export async function copyDatabase(db: Db, file: string): Promise<void> {
  await sql`vacuum into ${file}`.execute(db);
}

/** The scopes of a tree's records, and the ids of its jobs, begin with its id. */
function treeIdIn(column: string): RawBuilder<string> {
  return sql`substr(${sql.ref(column)}, 1, ${sql.lit(TREE_ID_CHARS)})`;
}

function* steps(treeIds: string[]): Generator<string[]> {
  for (let at = 0; at < treeIds.length; at += TREES_PER_STEP) yield treeIds.slice(at, at + TREES_PER_STEP);
}

/** Finished trees that have not changed since `before` and have no call in flight. Those `among` are locked. */
export async function prunableTrees(store: Store, before: number, among?: string[]): Promise<string[]> {
  const query = store.db
    .selectFrom("trees")
    .select(["id", "header"])
    .where("state", "in", ["complete", "failed", "cancelled"])
    .where("updated_at", "<", before)
    .orderBy("id");
  const rows = await (among ? locked(store, query.where("id", "in", among)) : query).execute();
  return rows.filter(({ header }) => (JSON.parse(header) as Header).reservedMicros === 0).map(({ id }) => id);
}

/** Checks each tree again under the lock that commands take, so one that has just been reopened stays. */
export function deleteTrees(store: Store, before: number, treeIds: string[]): Promise<number> {
  return store.db.transaction().execute(async (db) => {
    const ids = await prunableTrees({ ...store, db }, before, treeIds);
    if (ids.length === 0) return 0;
    for (const table of ["entries", "nodes", "command_keys", "setups"] as const) {
      await db.deleteFrom(table).where("tree_id", "in", ids).execute();
    }
    await db.deleteFrom("records").where(treeIdIn("scope"), "in", ids).execute();
    await db.deleteFrom("jobs").where(treeIdIn("id"), "in", ids).execute();
    await db.deleteFrom("trees").where("id", "in", ids).execute();
    return ids.length;
  });
}

/**
 * A request that started no tree, such as `/cord help` in Slack, still leaves records under the id that its tree would
 * have had. Records bear no time, so they go once the last post made for them is old, and stay if none was tried.
 */
async function deleteTreelessRecords(db: Db, before: number): Promise<void> {
  const rows = await db
    .selectFrom("records")
    .select(["scope", "value"])
    .where(sql`substr(scope, ${sql.lit(TREE_ID_CHARS + 1)}, 1)`, "=", "/")
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom("trees").select("id").where("id", "=", treeIdIn("scope")))),
    )
    .execute();
  const requests = new Map<string, { scopes: Set<string>; triedAt: number }>();
  for (const { scope, value } of rows.filter(({ scope }) => /^[0-9a-f]+\//.test(scope))) {
    const id = scope.slice(0, TREE_ID_CHARS);
    const { scopes = new Set<string>(), triedAt = 0 } = requests.get(id) ?? {};
    requests.set(id, { scopes: scopes.add(scope), triedAt: Math.max(triedAt, JSON.parse(value)?.triedAt ?? 0) });
  }
  const old = [...requests.values()].filter(({ triedAt }) => triedAt > 0 && triedAt < before);
  // By scope and not by id, so that a proposal which is being confirmed just now keeps what it has since posted.
  for (const scopes of old.map(({ scopes }) => [...scopes])) {
    await givingWay(() => db.deleteFrom("records").where("scope", "in", scopes).execute());
  }
}

/** By value, so that a receipt which has been renewed meanwhile stays. */
async function deleteOldReceipts(db: Db, before: number): Promise<void> {
  const receipts = await db.selectFrom("records").select("value").where("scope", "=", RECEIPTS).execute();
  const old = receipts.map(({ value }) => value).filter((value) => (JSON.parse(value) as SavedReceipt).at < before);
  await inChunks(old, (values) =>
    db.deleteFrom("records").where("scope", "=", RECEIPTS).where("value", "in", values).execute(),
  );
}

/** A blob counts as needed if its hash is written anywhere in a tree, or in a needed blob, as a snapshot's files are. */
async function neededBlobs(db: Db): Promise<Set<string>> {
  const needed = new Set<string>();
  const note = (rows: { text: string | Buffer }[]): void => {
    for (const { text } of rows) for (const [hash] of text.toString().matchAll(/\b[0-9a-f]{64}\b/g)) needed.add(hash);
  };
  const trees = await db.selectFrom("trees").select("id").execute();
  for (const ids of steps(trees.map(({ id }) => id))) {
    // Nodes before entries, which is the way that an attachment moves while a tree runs.
    note(await db.selectFrom("nodes").select("node as text").where("tree_id", "in", ids).execute());
    const entries = db.selectFrom("entries").select("entry as text").where("tree_id", "in", ids);
    note(await entries.where("entry", "like", '%"blob":%').execute());
    note(await db.selectFrom("records").select("value as text").where(treeIdIn("scope"), "in", ids).execute());
  }
  for (const hash of needed)
    note(await db.selectFrom("blobs").select("bytes as text").where("hash", "=", hash).execute());
  return needed;
}

async function deleteUnneededBlobs(db: Db, before: number): Promise<number> {
  const old = await db.selectFrom("blobs").select("hash").where("used_at", "<", before).execute();
  if (old.length === 0) return 0;
  const needed = await neededBlobs(db);
  const unneeded = old.map(({ hash }) => hash).filter((hash) => !needed.has(hash));
  let deleted = 0;
  await inChunks(unneeded, async (hashes) => {
    // A tree that has stored the same content meanwhile has renewed `used_at`.
    const query = db.deleteFrom("blobs").where("hash", "in", hashes).where("used_at", "<", before);
    deleted += Number((await givingWay(() => query.executeTakeFirstOrThrow())).numDeletedRows);
  });
  return deleted;
}

/** Rests for as long as the write took, so that a server waiting for SQLite's one write lock gets it. */
async function givingWay<Value>(write: () => Promise<Value>): Promise<Value> {
  const began = performance.now();
  const value = await write();
  await setTimeout(performance.now() - began);
  return value;
}

/** Safe to interrupt, and safe while servers run. Returns how many of each went. */
export async function pruneBefore(store: Store, before: number): Promise<{ trees: number; blobs: number }> {
  const { db } = store;
  let trees = 0;
  for (const ids of steps(await prunableTrees(store, before))) {
    trees += await givingWay(() => deleteTrees(store, before, ids));
  }
  await deleteTreelessRecords(db, before);
  await deleteOldReceipts(db, before);
  await db.deleteFrom("events").where("payload", "is", null).where("received_at", "<", before).execute();
  await db.deleteFrom("spend").where("day", "<", dayOf(before)).where("reserved_micros", "=", 0).execute();
  return { trees, blobs: await deleteUnneededBlobs(db, before) };
}
