import { existsSync } from "node:fs";
import { openStore, SERVER_LANE } from "../database.ts";
import { type Env, SettingsError } from "../runtime/env.ts";
import { isPostgres, readStorageSettings } from "../settings.ts";
import { copyToPostgres } from "../store/copy.ts";
import { openPostgres } from "../store/postgres.ts";
import type { Db } from "../store/schema.ts";
import { claimLane } from "../store/sqlite.ts";

export async function move(url: string, env: Env = process.env): Promise<void> {
  const { databaseUrl: path } = readStorageSettings(env);
  if (!isPostgres(url)) throw new SettingsError("Give the URL of an empty PostgreSQL database: postgres://…");
  if (isPostgres(path)) throw new SettingsError("DATABASE_URL must name the SQLite file to copy, not PostgreSQL.");
  if (!existsSync(path)) throw new SettingsError(`There is no database at ${path}. Set DATABASE_URL to its path.`);

  const { db } = await openStore(path);
  const lanes = (await db.selectFrom("jobs").select("lane").distinct().execute()).map(({ lane }) => lane);
  const claims = [...new Set([SERVER_LANE, ...lanes])].map((lane) => claimLane(path, lane));
  try {
    if (claims.includes(undefined)) throw new SettingsError(`Cord is running on ${path}. Stop it first.`);
    const copied = await copyTo(db, url).catch((error: Error) => {
      throw new SettingsError(`The copy to PostgreSQL failed, and ${path} is unchanged: ${error.message}`);
    });
    if (!copied) throw new SettingsError("That PostgreSQL database already holds Cord's data. Give an empty one.");
    console.log(`Copied ${path}, which is unchanged. Set DATABASE_URL to the PostgreSQL URL, then start Cord.`);
  } finally {
    for (const claim of claims) claim?.release();
    await db.destroy();
  }
}

async function copyTo(source: Db, url: string): Promise<boolean> {
  const { db } = await openPostgres(url);
  return copyToPostgres(source, db).finally(() => db.destroy());
}
