import type { Logger } from "pino";
import type { Clock } from "./runtime/clock.ts";
import { SettingsError } from "./runtime/env.ts";
import type { Dispatcher } from "./runtime/jobs.ts";
import { LocalDispatcher } from "./runtime/local-dispatcher.ts";
import { Runtime } from "./runtime/runtime.ts";
import { isPostgres } from "./settings.ts";
import type { Store } from "./store/schema.ts";
import { claimLane, openSqlite } from "./store/sqlite.ts";

export const SERVER_LANE = "server";
const SERVER_CONNECTIONS = 8;

export interface RuntimeOptions {
  /** A lane is a set of trees whose jobs run together: the servers', or one terminal run's. */
  lane: string;
  /** The most model calls at once. On PostgreSQL it also limits the turns that a server takes. */
  concurrency?: number;
  clock: Clock;
  log: Logger;
}

function cannotOpen(databaseUrl: string, error: Error): never {
  // A URL holds a password, so it is never quoted.
  const name = isPostgres(databaseUrl) ? "a PostgreSQL database" : databaseUrl;
  throw new SettingsError(`DATABASE_URL names ${name}, which cannot be opened: ${error.message}`);
}

/** With one connection, PostgreSQL runs this process's transactions in turn, as SQLite does. */
export async function openStore(databaseUrl: string, connections = 1): Promise<Store> {
  const opening = isPostgres(databaseUrl)
    ? (await import("./store/postgres.ts")).openPostgres(databaseUrl, connections)
    : openSqlite(databaseUrl);
  return opening.catch((error: Error) => cannotOpen(databaseUrl, error));
}

export async function openRuntime(
  databaseUrl: string,
  options: RuntimeOptions,
): Promise<{ runtime: Runtime; release(): void }> {
  const shared = isPostgres(databaseUrl) && options.lane === SERVER_LANE;
  const store = await openStore(databaseUrl, shared ? SERVER_CONNECTIONS : 1);
  try {
    const { dispatcher, release } = await (shared ? shareLane : ownLane)(store, databaseUrl, options);
    return { runtime: new Runtime(store, dispatcher, options.clock, options.log), release };
  } catch (error) {
    await store.db.destroy();
    throw error;
  }
}

interface Lane {
  dispatcher: Dispatcher;
  release(): void;
}

async function shareLane({ db }: Store, url: string, { concurrency = 16, ...options }: RuntimeOptions): Promise<Lane> {
  const { SharedDispatcher } = await import("./runtime/shared-dispatcher.ts");
  const opening = SharedDispatcher.open(db, { ...options, url, concurrency });
  return { dispatcher: await opening.catch((error: Error) => cannotOpen(url, error)), release: () => {} };
}

async function ownLane({ db }: Store, url: string, { lane, clock, log }: RuntimeOptions): Promise<Lane> {
  const claim = isPostgres(url)
    ? await (await import("./store/postgres.ts")).claimPostgresLane(url, lane)
    : claimLane(url, lane);
  if (claim) return { dispatcher: new LocalDispatcher(db, lane, clock, log), ...claim };
  throw new SettingsError(
    lane === SERVER_LANE
      ? `Another Cord server is using ${url}. Stop it, or use PostgreSQL to run several.`
      : "Another Cord process is running that tree. Stop it first.",
  );
}
