import type { Logger } from "pino";
import type { Clock } from "./runtime/clock.ts";
import { SettingsError } from "./runtime/env.ts";
import { LocalDispatcher } from "./runtime/local-dispatcher.ts";
import { Runtime } from "./runtime/runtime.ts";
import type { Store } from "./store/schema.ts";
import { claimLane, openSqlite } from "./store/sqlite.ts";

export const SERVER_LANE = "server";

export function openStore(databaseUrl: string): Promise<Store> {
  return openSqlite(databaseUrl).catch((error: Error) => {
    throw new SettingsError(`DATABASE_URL names ${databaseUrl}, which cannot be opened: ${error.message}`);
  });
}

/** A lane is a set of trees whose jobs run together: the server's, or one terminal run's. */
export async function openRuntime(
  databaseUrl: string,
  { lane, clock, log }: { lane: string; clock: Clock; log: Logger },
): Promise<{ runtime: Runtime; release(): void }> {
  const store = await openStore(databaseUrl);
  const claim = claimLane(databaseUrl, lane);
  if (!claim) {
    await store.db.destroy();
    throw new SettingsError(
      lane === SERVER_LANE
        ? `Another Cord server is using ${databaseUrl}. Stop it, or use PostgreSQL to run several.`
        : "Another Cord process is running that tree. Stop it first.",
    );
  }
  return { runtime: new Runtime(store, new LocalDispatcher(store.db, lane, clock, log), clock, log), ...claim };
}
