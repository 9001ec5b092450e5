import type { Logger } from "pino";
import type { Clock } from "./runtime/clock.ts";
import { SettingsError } from "./runtime/env.ts";
import { LocalDispatcher } from "./runtime/local-dispatcher.ts";
import { Runtime } from "./runtime/runtime.ts";
import { isPostgres } from "./settings.ts";
import type { Store } from "./store/schema.ts";
import { claimLane, openSqlite } from "./store/sqlite.ts";

export const SERVER_LANE = "server";

export interface RuntimeOptions {
  /** A lane is a set of trees whose jobs run together: the servers', or on SQLite one terminal run's. */
  lane: string;
  /** The most model calls at once. On PostgreSQL it also limits the turns that a server takes. */
  concurrency: number;
  clock: Clock;
  log: Logger;
}

function cannotOpen(databaseUrl: string, error: Error): never {
  // A URL holds a password, so it is never quoted.
  const name = isPostgres(databaseUrl) ? "a PostgreSQL database" : databaseUrl;
  throw new SettingsError(`DATABASE_URL names ${name}, which cannot be opened: ${error.message}`);
}

export async function openStore(databaseUrl: string): Promise<Store> {
  const opening = isPostgres(databaseUrl)
    ? (await import("./store/postgres.ts")).openPostgres(databaseUrl)
    : openSqlite(databaseUrl);
  return opening.catch((error: Error) => cannotOpen(databaseUrl, error));
}

export async function openRuntime(
  url: string,
  { lane, concurrency, clock, log }: RuntimeOptions,
): Promise<{ runtime: Runtime; release(): void }> {
  const store = await openStore(url);
  if (store.dialect === "postgres") {
    const { SharedDispatcher } = await import("./runtime/shared-dispatcher.ts");
    const dispatcher = await SharedDispatcher.open(store.db, { url, lane, concurrency, clock, log }).catch(
      async (error) => {
        await store.db.destroy();
        return cannotOpen(url, error);
      },
    );
    return { runtime: new Runtime(store, dispatcher, clock, log), release: () => {} };
  }

  const claim = claimLane(url, lane);
  if (!claim) {
    await store.db.destroy();
    throw new SettingsError(
      lane === SERVER_LANE
        ? `Another Cord server is using ${url}. Stop it, or use PostgreSQL to run several.`
        : "Another Cord process is running that tree. Stop it first.",
    );
  }
  return { runtime: new Runtime(store, new LocalDispatcher(store.db, lane, clock, log), clock, log), ...claim };
}
