import type { Spend } from "../tree/draft.ts";
import type { Db, Store } from "./schema.ts";

const NOTHING: Spend = { spentMicros: 0, reservedMicros: 0 };
const TOTALS = ["spent_micros as spentMicros", "reserved_micros as reservedMicros"] as const;

/** Reads a day's totals, which nobody else can then change until commit. */
export async function lockSpend({ dialect }: Store, db: Db, scope: string, day: string): Promise<Spend> {
  if (dialect === "postgres") return addSpend(db, scope, day, NOTHING);
  const query = db.selectFrom("spend").select(TOTALS).where("scope", "=", scope).where("day", "=", day);
  return (await query.executeTakeFirst()) ?? NOTHING;
}

/** Adds to a day's totals and returns them. The row stays locked until commit. */
export async function addSpend(db: Db, scope: string, day: string, added: Spend): Promise<Spend> {
  return db
    .insertInto("spend")
    .values({ scope, day, spent_micros: added.spentMicros, reserved_micros: added.reservedMicros })
    .onConflict((conflict) =>
      conflict.columns(["scope", "day"]).doUpdateSet((row) => ({
        spent_micros: row("spend.spent_micros", "+", row.ref("excluded.spent_micros")),
        reserved_micros: row("spend.reserved_micros", "+", row.ref("excluded.reserved_micros")),
      })),
    )
    .returning(TOTALS)
    .executeTakeFirstOrThrow();
}
