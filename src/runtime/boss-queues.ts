import { sql } from "kysely";
import { fromKysely, type JobAttempt, type JobInsert, PgBoss } from "pg-boss";
import type { Logger } from "pino";
import { keyOf } from "../store/jobs.ts";
import { connectionSettings } from "../store/postgres.ts";
import type { Db } from "../store/schema.ts";
import { type Job, parseNodeJobId } from "./jobs.ts";

/** Carries the name of a queue that has work, or the id of a claim to interrupt. */
export const CHANNEL = "cord";
/** Turns have a queue of their own, so that events and mirrors never wait behind them. */
export const QUEUES = ["turns", "others"] as const;
export type Queue = (typeof QUEUES)[number];

export interface Claim extends JobAttempt {
  queue: Queue;
  job: Job;
}

const CLAIM_SECONDS = 10;
const DAY_SECONDS = 86_400;
const SIBLING_GAP_MS = 10_000;

const queueOf = ({ kind }: Job): Queue => (kind === "turn" ? "turns" : "others");

/** The jobs that are due, in pg-boss. It has no call to merge requests or to test a claim, so those use its table. */
export class BossQueues {
  private readonly boss: PgBoss;

  constructor(
    private readonly db: Db,
    url: string,
    log: Logger,
  ) {
    const { types: _, ...connection } = connectionSettings(url);
    this.boss = new PgBoss({
      ...(connection as object),
      max: 2,
      schedule: false,
      supervise: false,
      monitorIntervalSeconds: 1,
      flowIntervalSeconds: 3_600,
      monitorVacuum: false,
    });
    this.boss.on("error", (error) => log.warn({ err: error }, "The job queue lost a connection or a query"));
  }

  async open(): Promise<void> {
    await this.boss.start();
    for (const queue of QUEUES) {
      await this.boss.createQueue(queue, {
        // Not `stately`. It drops a request when one is waiting, and that one can start before this one commits.
        policy: "singleton",
        heartbeatSeconds: CLAIM_SECONDS,
        expireInSeconds: DAY_SECONDS - 1,
        retentionSeconds: 3_650 * DAY_SECONDS,
        retryLimit: 1_000_000,
      });
    }
  }

  close(): Promise<void> {
    return this.boss.stop({ graceful: false });
  }

  async add(transaction: Db, jobs: Job[]): Promise<void> {
    for (const queue of new Set(jobs.map(queueOf))) {
      const queued = jobs.filter((job) => queueOf(job) === queue);
      const rows = queue === "turns" ? turnRows(queued) : queued.map((job) => ({ singletonKey: keyOf(job) }));
      await this.boss.insert(queue, rows, { db: fromKysely(transaction) });
      await sql`select pg_notify(${CHANNEL}, ${queue})`.execute(transaction);
    }
  }

  async interrupt(transaction: Db, jobs: Job[]): Promise<void> {
    if (jobs.length === 0) return;
    await sql`
      select pg_notify(${CHANNEL}, id::text) from pgboss.job
      where state = 'active' and singleton_key = any(${jobs.map(keyOf)})`.execute(transaction);
  }

  /** With `onePerTree`, only turns of trees that have none running anywhere. */
  async claim(queue: Queue, batchSize: number, onePerTree: boolean): Promise<Claim[]> {
    const rows = await this.boss.fetch(queue, {
      db: fromKysely(this.db),
      batchSize,
      includeMetadata: true,
      ...(onePerTree ? { groupConcurrency: 1 } : {}),
    });
    const claims = rows.map(({ id, retryCount, singletonKey }) => {
      const [kind, jobId] = JSON.parse(singletonKey ?? "");
      return { id, retryCount, queue, job: { kind, id: jobId } };
    });
    if (claims.length === 0) return [];
    // The runs that are about to start answer every request made so far.
    await sql`
      delete from pgboss.job where name = ${queue} and state < 'active'
      and singleton_key in (select singleton_key ${stillHeld(claims)})`.execute(this.db);
    return claims;
  }

  /** Whether the claim stands. If so, nobody can take it over until the transaction ends. */
  async hold(transaction: Db, claim: Claim): Promise<boolean> {
    return (await sql`select 1 ${stillHeld([claim])} for key share`.execute(transaction)).rows.length > 0;
  }

  /** Returns the claims that have been lost. */
  async renew(claims: Claim[]): Promise<Claim[]> {
    const lost: Claim[] = [];
    for (const queue of new Set(claims.map((claim) => claim.queue))) {
      const mine = claims.filter((claim) => claim.queue === queue);
      const renewed = new Set((await this.boss.touch(queue, mine, { db: fromKysely(this.db) })).settled);
      lost.push(...mine.filter(({ id }) => !renewed.has(id)));
    }
    return lost;
  }

  async finish(transaction: Db, claim: Claim): Promise<void> {
    await this.boss.deleteJob(claim.queue, claim, { db: fromKysely(transaction) });
  }

  /** One query, where `takeOver` makes a dozen. */
  async anyAbandoned(): Promise<boolean> {
    const { rows } = await sql`
      select 1 from pgboss.job where name = any(${QUEUES}) and state = 'active'
      and heartbeat_on < now() - make_interval(secs => ${CLAIM_SECONDS}) limit 1`.execute(this.db);
    return rows.length > 0;
  }

  /** Puts back the jobs whose servers have stopped renewing them. */
  takeOver(): Promise<void> {
    return this.boss.supervise();
  }
}

/** Oldest first, but a tree's turns queue as if they had come one after another, so other trees get in between. */
function turnRows(turns: Job[]): JobInsert[] {
  const places = new Map<string, number>();
  return turns.map((job) => {
    const { treeId } = parseNodeJobId(job.id);
    const place = places.get(treeId) ?? Math.floor(Date.now() / SIBLING_GAP_MS);
    places.set(treeId, place + 1);
    return { singletonKey: keyOf(job), group: { id: treeId }, priority: -place };
  });
}

function stillHeld(claims: Claim[]): ReturnType<typeof sql> {
  const attempts = claims.map(({ queue, id, retryCount }) => sql`(${queue}, ${id}::uuid, ${retryCount}::int)`);
  return sql`from pgboss.job where state = 'active' and (name, id, retry_count) in (${sql.join(attempts)})`;
}
