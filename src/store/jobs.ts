import { sql } from "kysely";
import { type Db, inChunks } from "./schema.ts";

export interface JobRow {
  kind: string;
  id: string;
  at: number;
}

/** A job that is already waiting keeps the earlier of the two times. */
export function saveJobs(db: Db, lane: string, jobs: JobRow[]): Promise<void> {
  return inChunks(jobs, (chunk) =>
    db
      .insertInto("jobs")
      .values(chunk.map(({ kind, id, at }) => ({ lane, kind, id, at })))
      .onConflict((conflict) =>
        conflict
          .columns(["lane", "kind", "id"])
          .doUpdateSet(({ ref }) => ({ at: ref("excluded.at") }))
          .whereRef("excluded.at", "<", "jobs.at"),
      )
      .execute(),
  );
}

export async function deleteJobs(db: Db, lane: string, jobs: { kind: string; id: string }[]): Promise<void> {
  for (const kind of new Set(jobs.map((job) => job.kind))) {
    const ids = jobs.filter((job) => job.kind === kind).map((job) => job.id);
    await inChunks(ids, (chunk) =>
      db.deleteFrom("jobs").where("lane", "=", lane).where("kind", "=", kind).where("id", "in", chunk).execute(),
    );
  }
}

export async function dueJobs(db: Db, lane: string, now: number): Promise<{ due: JobRow[]; nextAt: number | null }> {
  const inLane = db.selectFrom("jobs").where("lane", "=", lane);
  const due = await inLane.select(["kind", "id", "at"]).where("at", "<=", now).orderBy("at").execute();
  const later = inLane.select(sql<number | null>`min(at)`.as("nextAt")).where("at", ">", now);
  return { due, ...(await later.executeTakeFirstOrThrow()) };
}
