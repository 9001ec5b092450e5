import { type ColumnDataType, type Kysely, type Migration, Migrator } from "kysely";
import type { Store } from "./schema.ts";

// Times and money are whole numbers past 32 bits. Both drivers return this type as an exact JavaScript number.
const BIG: ColumnDataType = "double precision";

/** Released migrations never change. A new format is a new entry here. */
function migrations(dialect: Store["dialect"]): Record<string, Migration> {
  return {
    "001-first": {
      async up(db: Kysely<unknown>): Promise<void> {
        const table = async (name: string, key: string[], columns: Record<string, ColumnDataType>): Promise<void> => {
          let builder = db.schema.createTable(name).addPrimaryKeyConstraint(`${name}_key`, key as never[]);
          for (const [column, type] of Object.entries(columns)) builder = builder.addColumn(column, type);
          await builder.execute();
        };
        const index = (name: string, columns: string[]): Promise<void> =>
          db.schema
            .createIndex(`${name}_by_${columns.at(-1)}`)
            .on(name)
            .columns(columns)
            .execute();

        await table("trees", ["id"], {
          id: "text",
          place: "text",
          state: "text",
          version: "integer",
          created_at: BIG,
          updated_at: BIG,
          header: "text",
        });
        await table("setups", ["tree_id"], { tree_id: "text", setup: "text" });
        await table("nodes", ["tree_id", "id"], { tree_id: "text", id: "integer", version: "integer", node: "text" });
        await table("entries", ["tree_id", "node", "attempt", "position"], {
          tree_id: "text",
          node: "integer",
          attempt: "integer",
          position: "integer",
          at: BIG,
          entry: "text",
        });
        await table("command_keys", ["tree_id", "key"], { tree_id: "text", key: "text" });
        await table("spend", ["scope", "day"], { scope: "text", day: "text", spent_micros: BIG, reserved_micros: BIG });
        await table("events", ["surface", "id"], {
          surface: "text",
          id: "text",
          stream: "text",
          received_at: BIG,
          payload: "text",
        });
        await table("records", ["scope", "key"], { scope: "text", key: "text", lookup: "text", value: "text" });
        await table("blobs", ["hash"], {
          hash: "text",
          used_at: BIG,
          bytes: dialect === "postgres" ? "bytea" : "blob",
        });
        await table("jobs", ["lane", "kind", "id"], { lane: "text", kind: "text", id: "text", at: BIG });
        await index("trees", ["place"]);
        await index("nodes", ["tree_id", "version"]);
        await index("events", ["surface", "stream"]);
        await index("records", ["lookup"]);
        await index("jobs", ["lane", "at"]);
      },
    },
  };
}

export async function migrate({ db, dialect }: Store): Promise<void> {
  const provider = { getMigrations: async () => migrations(dialect) };
  const { error } = await new Migrator({ db, provider }).migrateToLatest();
  if (error instanceof Error && error.message.startsWith("corrupted migrations")) {
    throw new Error("It was written by a newer Cord. Upgrade Cord, or restore a backup.");
  }
  if (error) throw error;
}
