import type { Spend } from "../tree/draft.ts";
import type { Db } from "./schema.ts";

/** Adds to a day's totals and returns them. The row stays locked until commit, so adding nothing is a locking read. */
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
    .returning(["spent_micros as spentMicros", "reserved_micros as reservedMicros"])
    .executeTakeFirstOrThrow();
}
