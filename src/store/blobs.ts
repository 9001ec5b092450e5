import { createHash } from "node:crypto";
import type { Db } from "./schema.ts";

export async function writeBlob(db: Db, bytes: Uint8Array, now: number): Promise<string> {
  const hash = createHash("sha256").update(bytes).digest("hex");
  await db
    .insertInto("blobs")
    .values({ hash, used_at: now, bytes: Buffer.from(bytes) })
    .onConflict((conflict) => conflict.column("hash").doUpdateSet({ used_at: now }))
    .execute();
  return hash;
}

export async function readBlob(db: Db, hash: string): Promise<Buffer> {
  return (await db.selectFrom("blobs").select("bytes").where("hash", "=", hash).executeTakeFirstOrThrow()).bytes;
}
