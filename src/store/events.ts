import type { Db, Schema } from "./schema.ts";
import { statement } from "./statements.ts";

export interface StoredEvent {
  /** A second event with the same id is a repeat. */
  id: string;
  /** Events of one stream, such as one issue, are handled one at a time, in order of arrival. */
  stream: string;
  payload: unknown;
}

const putEvents = statement((db, rows: Schema["events"][]) =>
  db
    .insertInto("events")
    .values(rows)
    .onConflict((conflict) => conflict.doNothing()),
);

const waitingEvents = statement((db, surface: string, stream: string) =>
  db
    .selectFrom("events")
    .select(["id", "payload", "received_at as receivedAt"])
    .where("surface", "=", surface)
    .where("stream", "=", stream)
    .where("payload", "is not", null)
    .orderBy("received_at"),
);

export async function saveEvent(db: Db, surface: string, event: StoredEvent, receivedAt: number): Promise<void> {
  const { id, stream, payload } = event;
  await putEvents(db, [{ surface, id, stream, received_at: receivedAt, payload: JSON.stringify(payload) }]);
}

export async function unhandledEvents(
  db: Db,
  surface: string,
  stream: string,
): Promise<(StoredEvent & { receivedAt: number })[]> {
  const rows = await waitingEvents(db, surface, stream);
  return rows.map(({ id, payload, receivedAt }) => ({
    id,
    stream,
    receivedAt,
    payload: JSON.parse(payload ?? "null"),
  }));
}

export async function markHandled(db: Db, surface: string, id: string): Promise<void> {
  await db.updateTable("events").set({ payload: null }).where("surface", "=", surface).where("id", "=", id).execute();
}
