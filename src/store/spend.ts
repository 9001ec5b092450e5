import type { Spend } from "../tree/draft.ts";
import { type Db, locksRows, type Schema, type Store } from "./schema.ts";
import { statement } from "./statements.ts";

const NOTHING: Spend = { spentMicros: 0, reservedMicros: 0 };
const TOTALS = ["spent_micros as spentMicros", "reserved_micros as reservedMicros"] as const;

const readTotals = statement((db, scope: string, day: string) =>
  db.selectFrom("spend").select(TOTALS).where("scope", "=", scope).where("day", "=", day),
);

const addToTotals = statement((db, rows: Schema["spend"][]) =>
  db
    .insertInto("spend")
    .values(rows)
    .onConflict((conflict) =>
      conflict.columns(["scope", "day"]).doUpdateSet((row) => ({
        spent_micros: row("spend.spent_micros", "+", row.ref("excluded.spent_micros")),
        reserved_micros: row("spend.reserved_micros", "+", row.ref("excluded.reserved_micros")),
      })),
    ),
);

/** Reads a day's totals, which nobody else can then change until commit. */
export async function lockSpend(store: Store, db: Db, scope: string, day: string): Promise<Spend> {
  if (locksRows(store)) await addSpend(db, scope, day, NOTHING);
  return (await readTotals(db, scope, day))[0] ?? NOTHING;
}

/** The day's row stays locked until commit. */
export async function addSpend(db: Db, scope: string, day: string, added: Spend): Promise<void> {
  await addToTotals(db, [{ scope, day, spent_micros: added.spentMicros, reserved_micros: added.reservedMicros }]);
}
