import { setTimeout as sleep } from "node:timers/promises";
import { lockRecord, writeRecord } from "./records.ts";
import { type Db, type Store, Transient } from "./schema.ts";

/** Long enough for a restart or a failover. This is the database's time, so it is never simulated. */
const PATIENCE_MS = 120_000;
export const RECEIPTS = "receipts";

/** A writer's last commit. Its time lets the receipts of servers that are long gone be pruned. */
export interface SavedReceipt {
  serial: number;
  at: number;
}

/** One writer's transactions are numbered, and run one at a time. */
export interface Receipt {
  writer: string;
  serial: number;
}

/**
 * Commits `work` once, through deadlocks and lost connections. A connection can be lost after the commit has landed,
 * so each transaction leaves a receipt for the next try to look for.
 */
export async function transact<Value>(
  store: Store,
  { writer, serial }: Receipt,
  work: (transaction: Db) => Promise<Value>,
): Promise<Value> {
  if (store.dialect === "sqlite") return store.db.transaction().execute(work);
  const giveUpAt = performance.now() + PATIENCE_MS;
  let sent: { value: Value } | undefined;
  for (let failures = 0; ; failures++) {
    try {
      return await store.db.transaction().execute(async (transaction) => {
        const last = sent && (await lockRecord<SavedReceipt>(store, transaction, RECEIPTS, writer));
        if (sent && last?.serial === serial) return sent.value;
        const value = await work(transaction);
        await writeRecord(transaction, { scope: RECEIPTS, key: writer, value: { serial, at: Date.now() } });
        sent = { value };
        return value;
      });
    } catch (error) {
      if (!(error instanceof Transient) || performance.now() > giveUpAt) throw error;
      await sleep(Math.min(500, 10 * 2 ** failures));
    }
  }
}
