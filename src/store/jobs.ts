import { sql } from "kysely";
import { type Db, inChunks, type Schema } from "./schema.ts";
import { statement } from "./statements.ts";

export interface JobRow {
  kind: string;
  id: string;
  at: number;
}

export const keyOf = ({ kind, id }: { kind: string; id: string }): string => JSON.stringify([kind, id]);

/** One row for each kind and id, with its earliest time. */
export function earliestOfEach(jobs: (Omit<JobRow, "at"> & { at?: number })[], now: number): JobRow[] {
  const rows = new Map<string, JobRow>();
  for (const job of jobs) {
    rows.set(keyOf(job), { ...job, at: Math.min(job.at ?? now, rows.get(keyOf(job))?.at ?? Infinity) });
  }
  return [...rows.values()];
}

const putJobs = statement((db, rows: Schema["jobs"][]) =>
  db
    .insertInto("jobs")
    .values(rows)
    .onConflict((conflict) =>
      conflict
        .columns(["lane", "kind", "id"])
        .doUpdateSet(({ ref }) => ({ at: ref("excluded.at") }))
        .whereRef("excluded.at", "<", "jobs.at"),
    ),
);

const dropJobs = statement((db, lane: string, kind: string, ids: string[]) =>
  db.deleteFrom("jobs").where("lane", "=", lane).where("kind", "=", kind).where("id", "in", ids),
);

/** A job that is already waiting keeps the earlier of the two times. */
export function saveJobs(db: Db, lane: string, jobs: JobRow[]): Promise<void> {
  const rows = jobs.map(({ kind, id, at }) => ({ lane, kind, id, at }));
  return inChunks(rows, (chunk) => putJobs(db, chunk));
}

export async function deleteJobs(db: Db, lane: string, jobs: { kind: string; id: string }[]): Promise<void> {
  for (const kind of new Set(jobs.map((job) => job.kind))) {
    const ids = jobs.filter((job) => job.kind === kind).map((job) => job.id);
    await inChunks(ids, (chunk) => dropJobs(db, lane, kind, chunk));
  }
}

/** Oldest first. */
export function dueJobs(db: Db, lane: string, now: number): Promise<JobRow[]> {
  const inLane = db.selectFrom("jobs").where("lane", "=", lane);
  return inLane.select(["kind", "id", "at"]).where("at", "<=", now).orderBy("at").execute();
}

export function takeDueJobs(db: Db, lane: string, now: number): Promise<JobRow[]> {
  return db
    .deleteFrom("jobs")
    .where("lane", "=", lane)
    .where("at", "<=", now)
    .returning(["kind", "id", "at"])
    .execute();
}

export async function nextJobAt(db: Db, lane: string, after = -Infinity): Promise<number | null> {
  const later = db.selectFrom("jobs").where("lane", "=", lane).where("at", ">", after);
  return (await later.select(sql<number | null>`min(at)`.as("at")).executeTakeFirstOrThrow()).at;
}
