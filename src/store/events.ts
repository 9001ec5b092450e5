import type { Db } from "./schema.ts";

export interface StoredEvent {
  /** A second event with the same id is a repeat. */
  id: string;
  /** Events of one stream, such as one issue, are handled one at a time, in order of arrival. */
  stream: string;
  payload: unknown;
}

export async function saveEvent(db: Db, surface: string, event: StoredEvent, receivedAt: number): Promise<void> {
  await db
    .insertInto("events")
    .values({ ...event, surface, received_at: receivedAt, payload: JSON.stringify(event.payload) })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function unhandledEvents(
  db: Db,
  surface: string,
  stream: string,
): Promise<(StoredEvent & { receivedAt: number })[]> {
  const rows = await db
    .selectFrom("events")
    .select(["id", "payload", "received_at as receivedAt"])
    .where("surface", "=", surface)
    .where("stream", "=", stream)
    .where("payload", "is not", null)
    .orderBy("received_at")
    .execute();
  return rows.map((row) => ({ ...row, stream, payload: JSON.parse(row.payload ?? "null") }));
}

export async function markHandled(db: Db, surface: string, id: string): Promise<void> {
  await db.updateTable("events").set({ payload: null }).where("surface", "=", surface).where("id", "=", id).execute();
}
