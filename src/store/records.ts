import { type Db, locked, type Store } from "./schema.ts";

export interface RecordRow<Value> {
  scope: string;
  key: string;
  value: Value;
}

export async function readRecords<Value>(
  db: Db,
  where: { scope: string; key?: string } | { lookup: string },
): Promise<RecordRow<Value>[]> {
  const query = db
    .selectFrom("records")
    .select(["scope", "key", "value"])
    .where((row) => row.and(where));
  return (await query.execute()).map((row) => ({ ...row, value: JSON.parse(row.value) }));
}

export async function writeRecord(db: Db, { scope, key, value }: RecordRow<unknown>, lookup?: string): Promise<void> {
  if (value === undefined) {
    await db.deleteFrom("records").where("scope", "=", scope).where("key", "=", key).execute();
    return;
  }
  const columns = { value: JSON.stringify(value), ...(lookup === undefined ? {} : { lookup }) };
  await db
    .insertInto("records")
    .values({ scope, key, ...columns })
    .onConflict((conflict) => conflict.columns(["scope", "key"]).doUpdateSet(columns))
    .execute();
}

/** Reads a record that nobody else can then change until this transaction ends, even if it does not exist yet. */
export async function lockRecord<Value>(store: Store, db: Db, scope: string, key: string): Promise<Value | undefined> {
  await db
    .insertInto("records")
    .values({ scope, key, value: "null" })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  const query = db.selectFrom("records").select("value").where("scope", "=", scope).where("key", "=", key);
  return JSON.parse((await locked(store, query).executeTakeFirstOrThrow()).value) ?? undefined;
}
