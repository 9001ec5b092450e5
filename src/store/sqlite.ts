import { createHash } from "node:crypto";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname, join } from "node:path";
import Sqlite from "better-sqlite3";
import { type DatabaseConnection, Kysely, SqliteDialect, SqliteDriver, type SqliteStatement } from "kysely";
import { LRUCache } from "lru-cache";
import { escapeParameters, unescapeRows } from "./escapes.ts";
import { migrate } from "./migrations.ts";
import type { Schema, Store } from "./schema.ts";

export const IN_MEMORY = ":memory:";

/** Kysely's own lock wakes every waiter at each release, which is quadratic. Here each waits for the one before. */
class InTurn extends SqliteDriver {
  private last: Promise<void> = Promise.resolve();
  private passOn = (): void => {};

  override async acquireConnection(): Promise<DatabaseConnection> {
    const before = this.last;
    let passOn = this.passOn;
    this.last = new Promise((resolve) => {
      passOn = resolve;
    });
    await before;
    this.passOn = passOn;
    return super.acquireConnection();
  }

  override async releaseConnection(): Promise<void> {
    await super.releaseConnection();
    this.passOn();
  }
}

export async function openSqlite(path: string): Promise<Store> {
  if (path !== IN_MEMORY) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    closeSync(openSync(path, "a", 0o600));
  }
  const sqlite = new Sqlite(path);
  sqlite.pragma("journal_mode = WAL");
  sqlite.pragma("synchronous = FULL");
  // SQLite's own default, 2 MB. The driver's 16 MB would fill with pages that are written once and never read.
  sqlite.pragma("cache_size = -2000");
  const statements = new LRUCache<string, SqliteStatement>({
    max: 200,
    // Taking the write lock at once makes a second process wait its turn, rather than fail halfway.
    memoMethod: (sql) => escaping(sqlite.prepare(sql === "begin" ? "begin immediate" : sql)),
  });
  const database = {
    prepare: (sql: string) => statements.memo(sql),
    close: () => void sqlite.close(),
    get inTransaction() {
      return sqlite.inTransaction;
    },
  };
  const dialect = Object.assign(new SqliteDialect({ database }), { createDriver: () => new InTurn({ database }) });
  const store: Store = { db: new Kysely<Schema>({ dialect }), dialect: "sqlite" };
  // Kysely leaves SQLite's migrations outside any transaction, and a crash or a second process must not see half of one.
  sqlite.exec("begin immediate");
  await migrate(store).catch((error: unknown) => {
    sqlite.close();
    throw error;
  });
  sqlite.exec("commit");
  return store;
}

function escaping(statement: Sqlite.Statement): SqliteStatement {
  return {
    reader: statement.reader,
    run: (parameters) => statement.run(escapeParameters(parameters)),
    all: (parameters) => unescapeRows(statement.all(escapeParameters(parameters))),
    *iterate(parameters) {
      for (const row of statement.iterate(escapeParameters(parameters))) yield* unescapeRows([row]);
    },
  };
}

/**
 * Claims one lane of jobs for this process, or returns undefined if another has it. The operating system lets go
 * the moment a process dies, so there are no leases to renew or to wait out.
 */
export function claimLane(path: string, lane: string): { release(): void } | undefined {
  if (path === IN_MEMORY) return { release: () => {} };
  const folder = `${path}-locks`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const lock = new Sqlite(join(folder, createHash("sha256").update(lane).digest("hex").slice(0, 16)), { timeout: 0 });
  try {
    lock.exec("begin exclusive");
    return { release: () => void lock.close() };
  } catch (error) {
    lock.close();
    if (error instanceof Sqlite.SqliteError && error.code === "SQLITE_BUSY") return undefined;
    throw error;
  }
}
