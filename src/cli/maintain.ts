import { existsSync } from "node:fs";
import { link, mkdtemp, open, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { SettingsError } from "../runtime/env.ts";
import { isPostgres, readStorageSettings } from "../settings.ts";
import { copyDatabase, prunableTrees, pruneBefore } from "../store/maintenance.ts";
import { withDatabase } from "./inspect.ts";

const DAY_MS = 86_400_000;
/** GitHub can send an event again for up to a week, and Cord retries one for a week more. */
const LEAST_DAYS = 14;

export async function backup(file: string): Promise<void> {
  if (isPostgres(readStorageSettings(process.env).databaseUrl)) {
    throw new SettingsError(
      'Back up PostgreSQL with its own tool: pg_dump --format=custom --file=FILE "$DATABASE_URL"',
    );
  }
  if (existsSync(file)) throw new SettingsError(`${file} already exists. Choose another name.`);
  await withDatabase(async ({ store }) => {
    let folder: string | undefined;
    try {
      // Only a whole copy gets the name, and a link, unlike a rename, never replaces a file.
      folder = await mkdtemp(`${file}.partial-`);
      const partial = join(folder, "copy");
      await writeFile(partial, "", { mode: 0o600 });
      await copyDatabase(store.db, partial);
      const handle = await open(partial, "r+");
      await handle.sync().finally(() => handle.close());
      await link(partial, file);
    } catch (error) {
      throw new SettingsError(`The copy could not be written to ${file}: ${(error as Error).message}`);
    } finally {
      if (folder) await rm(folder, { recursive: true });
    }
  });
  console.log(`Copied the database to ${file}.`);
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export async function prune(options: { days: string; yes?: boolean }): Promise<void> {
  const days = /^\d{1,5}$/.test(options.days.trim()) ? Number(options.days) : 0;
  if (days < LEAST_DAYS) {
    throw new SettingsError(
      `--days must be a whole number from ${LEAST_DAYS} to 99999. Any sooner, and a late event could start a deleted tree again.`,
    );
  }
  await withDatabase(async ({ store, clock }) => {
    const before = clock.now() - days * DAY_MS;
    if (options.yes) {
      const { trees, blobs } = await pruneBefore(store, before);
      console.log(`Deleted ${counted(trees, "tree")} and ${counted(blobs, "stored file")}.`);
      return;
    }
    const { length } = await prunableTrees(store, before);
    console.log(
      `${counted(length, "tree")} finished more than ${days} days ago.${length > 0 ? " Add --yes to delete." : ""}`,
    );
  });
}
