import { randomUUID } from "node:crypto";
import { join } from "node:path";
import pg from "pg";

export const POSTGRES_URL = process.env.CORD_TEST_POSTGRES_URL;
export const NO_POSTGRES = "Needs PostgreSQL: run through .ci/postgres, or set CORD_TEST_POSTGRES_URL.";

/** A SQLite file in `folder`, or with CORD_TEST_DATABASE=postgres a fresh PostgreSQL database. */
export async function testDatabaseUrl(folder: string): Promise<string> {
  return process.env.CORD_TEST_DATABASE === "postgres" ? freshPostgres() : join(folder, "cord.db");
}

/** The database is never dropped, so name a throwaway server. */
export async function freshPostgres(serverUrl = POSTGRES_URL): Promise<string> {
  if (!serverUrl) throw new Error(NO_POSTGRES);
  const name = `cord_${randomUUID().replaceAll("-", "")}`;
  await query(serverUrl, `create database ${name}`);
  return new URL(name, serverUrl).href;
}

export async function query(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}
