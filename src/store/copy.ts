import { sql } from "kysely";
import type { Db, Schema } from "./schema.ts";

/** Few where rows are large, so that memory does not grow with the database. */
const ROWS_PER_PAGE: Record<keyof Schema, number> = {
  trees: 500,
  setups: 100,
  nodes: 100,
  entries: 100,
  command_keys: 500,
  spend: 500,
  events: 100,
  records: 100,
  blobs: 4,
  jobs: 500,
};
const TABLES = Object.keys(ROWS_PER_PAGE) as (keyof Schema)[];

/** Copies all of a SQLite database into PostgreSQL, or none of it. Returns false if the target is not empty. */
export function copyToPostgres(sqlite: Db, postgres: Db): Promise<boolean> {
  return sqlite.transaction().execute((from) =>
    postgres.transaction().execute(async (to) => {
      await sql`set local idle_in_transaction_session_timeout = 0`.execute(to);
      await sql`lock table ${sql.join(TABLES.map((table) => sql.table(table)))} in exclusive mode`.execute(to);
      for (const table of TABLES) if (await to.selectFrom(table).selectAll().limit(1).executeTakeFirst()) return false;
      for (const table of TABLES) await copyTable(from, to, table);
      return true;
    }),
  );
}

async function copyTable(from: Db, to: Db, table: keyof Schema): Promise<void> {
  let page: Schema[keyof Schema][] = [];
  for await (const row of from.selectFrom(table).selectAll().stream()) {
    if (page.push(row) < ROWS_PER_PAGE[table]) continue;
    await to.insertInto(table).values(page).execute();
    page = [];
  }
  if (page.length > 0) await to.insertInto(table).values(page).execute();
}
