import type { Kysely } from "kysely";

/** Columns named for one of the tree's types hold it as JSON, whose escapes keep any text safe in any database. */
export interface Schema {
  trees: {
    id: string;
    place: string;
    state: string;
    version: number;
    created_at: number;
    updated_at: number;
    header: string;
  };
  /** Apart from `trees`, so that what never changes is not rewritten with what always does. */
  setups: { tree_id: string; setup: string };
  nodes: { tree_id: string; id: number; version: number; node: string };
  entries: { tree_id: string; node: number; attempt: number; position: number; at: number; entry: string };
  command_keys: { tree_id: string; key: string };
  spend: { scope: string; day: string; spent_micros: number; reserved_micros: number };
  /** The payload is dropped once handled. The id stays, to recognise a repeat. */
  events: { surface: string; id: string; stream: string; received_at: number; payload: string | null };
  records: { scope: string; key: string; lookup: string | null; value: string };
  blobs: { hash: string; used_at: number; bytes: Buffer };
  jobs: { lane: string; kind: string; id: string; at: number };
}

export type Db = Kysely<Schema>;

export interface Store {
  db: Db;
  dialect: "sqlite" | "postgres";
}

/** The database could not be reached, or undid the transaction. Trying again may work. */
export class Transient extends Error {}

/** A SQLite transaction already holds the whole database. */
export function locksRows({ dialect }: Store): boolean {
  return dialect === "postgres";
}

/** Locks the selected rows until commit. */
export function locked<Query extends { forUpdate(): Query }>(store: Store, query: Query): Query {
  return locksRows(store) ? query.forUpdate() : query;
}

const ROWS_PER_STATEMENT = 500;

export async function inChunks<Row>(rows: Row[], write: (chunk: Row[]) => Promise<unknown>): Promise<void> {
  for (let at = 0; at < rows.length; at += ROWS_PER_STATEMENT) await write(rows.slice(at, at + ROWS_PER_STATEMENT));
}
