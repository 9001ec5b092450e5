import { Kysely, PostgresDialect, type PostgresPoolClient } from "kysely";
import pg from "pg";
import { escapeParameters, unescapeRows } from "./escapes.ts";
import { migrate } from "./migrations.ts";
import { type Schema, type Store, Transient } from "./schema.ts";

/** A lost connection, a deadlock, too many connections, a shutdown, or a transaction that stood still too long. */
const TRANSIENT_CODES = /^(08...|40...|53300|57P0.|25P03)$/;

export function connectionSettings(url: string): pg.ClientConfig {
  // Otherwise part of the password would be taken for the host, and be quoted in errors.
  const parsed = URL.parse(url);
  if (!parsed || `${parsed.pathname}${parsed.search}${parsed.hash}`.includes("@")) {
    throw new Error("It is not a valid URL. Percent-encode any / ? # or @ in the password.");
  }
  return {
    connectionString: url,
    application_name: "cord",
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 5_000,
    // A frozen server loses its locks before it loses its jobs.
    options: "-c idle_in_transaction_session_timeout=5000 -c tcp_user_timeout=8000",
    types: {
      getTypeParser: (type: number) => (type === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(type)),
    },
  };
}

function classify(error: Error): never {
  // Of two servers that start the same tree, one breaks `setups_key`, and finds the other's tree on its next try.
  const lasting =
    error instanceof pg.DatabaseError && !TRANSIENT_CODES.test(error.code ?? "") && error.constraint !== "setups_key";
  // A host with several addresses fails with a code and no message.
  throw lasting ? error : new Transient(error.message || (error as NodeJS.ErrnoException).code);
}

export async function openPostgres(url: string): Promise<Store> {
  const pool = new pg.Pool({ ...connectionSettings(url), max: 8 });
  // A connection that breaks is dropped, and whoever uses it next is told. Unheard, the event would end the process.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));

  async function connect(): Promise<PostgresPoolClient> {
    const client = await pool.connect().catch(classify);
    async function query(text: string, parameters: unknown[]): Promise<pg.QueryResult> {
      const result = await client.query(text, escapeParameters(parameters)).catch(classify);
      return { ...result, rows: unescapeRows(result.rows) };
    }
    return { query, release: client.release } as unknown as PostgresPoolClient;
  }

  const dialect = new PostgresDialect({ pool: { connect, end: () => pool.end() } });
  const store: Store = { db: new Kysely<Schema>({ dialect }), dialect: "postgres" };
  await migrate(store).catch(async (error: unknown) => {
    await store.db.destroy();
    throw error;
  });
  return store;
}

/** Hears one channel's notifications. Those sent while it is disconnected are missed. */
export class Listener {
  private client?: pg.Client;

  constructor(
    private readonly url: string,
    private readonly channel: string,
    private readonly hear: (message: string) => void,
  ) {}

  /** Does nothing while connected. */
  async connect(): Promise<void> {
    if (this.client) return;
    const client = new pg.Client(connectionSettings(this.url));
    const drop = (): void => {
      if (this.client === client) void this.close();
    };
    this.client = client.on("error", drop).on("notification", ({ payload = "" }) => this.hear(payload));
    try {
      await client.connect();
      await client.query(`listen ${client.escapeIdentifier(this.channel)}`);
    } catch (error) {
      drop();
      throw error;
    }
  }

  async close(): Promise<void> {
    const { client } = this;
    this.client = undefined;
    await client?.end();
  }
}
