import type { Logger } from "pino";
import { earliestOfEach, nextJobAt, saveJobs, takeDueJobs } from "../store/jobs.ts";
import { Listener } from "../store/postgres.ts";
import type { Db } from "../store/schema.ts";
import { BossQueues, CHANNEL, type Claim, QUEUES, type Queue } from "./boss-queues.ts";
import type { Clock } from "./clock.ts";
import { currentFence } from "./fence.ts";
import { type Dispatcher, parseNodeJobId, type Work } from "./jobs.ts";

// Claims expire by the database's clock, so these are real time even in a simulation.
const BEAT_MS = 2_000;
const OUTAGE_MS = 3 * BEAT_MS;
const FROZEN_MS = 5 * BEAT_MS;
const OTHERS_PER_CLAIM = 20;

type Run = Parameters<Dispatcher["start"]>[0];

interface Running {
  abort: AbortController;
  done: Promise<void>;
}

export interface SharedOptions {
  url: string;
  lane: string;
  /** How many turns this server can put to use at once. */
  concurrency: number;
  clock: Clock;
  log: Logger;
}

/**
 * Shares jobs among the servers on a PostgreSQL database. A job waits in the `jobs` table, as on SQLite,
 * and moves to pg-boss once it is due, so one that is far off never stands in the way of one for now.
 */
export class SharedDispatcher implements Dispatcher {
  private readonly running: Map<Claim, Running> = new Map();
  /** What to look for next. `unserved` is the turns of trees that have none running. */
  private readonly wanted: Set<Queue | "unserved" | "due"> = new Set();
  private readonly listener: Listener;
  private looking?: Promise<void>;
  private beating?: Promise<void>;
  private pulse?: NodeJS.Timeout;
  private pulsedAt = performance.now();
  private alarm?: { at: number; cancel(): void };
  private renewedAt = performance.now();
  private patientUntil = 0;
  private run?: Run;

  static async open(db: Db, options: SharedOptions): Promise<SharedDispatcher> {
    const queues = new BossQueues(db, options.url, options.log);
    await queues.open().catch(async (error: unknown) => {
      await queues.close();
      throw error;
    });
    return new SharedDispatcher(db, queues, options);
  }

  private constructor(
    private readonly db: Db,
    private readonly queues: BossQueues,
    private readonly options: SharedOptions,
  ) {
    this.listener = new Listener(options.url, CHANNEL, (message) => {
      for (const queue of QUEUES) if (queue === message) this.want(queue);
      for (const [{ id }, { abort }] of this.running) if (id === message) abort.abort();
    });
  }

  /** Any server may take a job, or take it over. */
  statusOf(): undefined {}

  async stage(transaction: Db, { jobs, interrupts }: Work): Promise<() => void> {
    const now = this.options.clock.now();
    const rows = earliestOfEach(jobs, now);
    const due = rows.filter(({ at }) => at <= now);
    const later = rows.filter(({ at }) => at > now);
    await saveJobs(transaction, this.options.lane, later);
    await this.queues.interrupt(transaction, interrupts);
    await this.queues.add(transaction, due);
    return () => {
      this.noticeFreeze();
      for (const { at } of later) this.wakeAt(at);
    };
  }

  async start(run: Run): Promise<void> {
    await this.listener.connect();
    this.run = run;
    this.renewedAt = performance.now();
    this.beating = this.beat();
    this.pulse = setInterval(() => {
      this.noticeFreeze();
      this.beating ??= this.beat();
    }, BEAT_MS);
  }

  async stop(graceMs: number): Promise<void> {
    this.run = undefined;
    this.alarm?.cancel();
    await this.looking;
    const cancel = this.options.clock.after(graceMs, () => this.abortAll());
    await Promise.all([...this.running.values()].map(({ done }) => done));
    cancel();
    clearInterval(this.pulse);
    await this.beating;
    await Promise.all([this.listener.close(), this.queues.close()]);
  }

  private abortAll(): void {
    for (const { abort } of this.running.values()) abort.abort();
  }

  /** A process that stood still has lost its claims. Its jobs must not post while the database is being asked. */
  private noticeFreeze(): void {
    const frozen = performance.now() - this.pulsedAt > FROZEN_MS;
    this.pulsedAt = performance.now();
    if (frozen) this.abortAll();
  }

  private async beat(): Promise<void> {
    try {
      for (const claim of await this.queues.renew([...this.running.keys()])) this.running.get(claim)?.abort.abort();
      await this.listener.connect();
      const abandoned = await this.queues.anyAbandoned();
      // After an outage every claim looks abandoned. The other servers get time to renew theirs.
      const now = performance.now();
      if (now - this.renewedAt > OUTAGE_MS) this.patientUntil = now + OUTAGE_MS;
      this.renewedAt = now;
      if (abandoned && now >= this.patientUntil) await this.queues.takeOver();
      this.want("due", ...QUEUES, "unserved");
    } catch (error) {
      this.options.log.warn({ err: error }, "Could not reach the database");
    }
    this.beating = undefined;
  }

  private wakeAt(at: number): void {
    if (!this.run || (this.alarm && this.alarm.at <= at)) return;
    const { clock } = this.options;
    this.alarm?.cancel();
    const cancel = clock.after(at - clock.now(), () => {
      this.alarm = undefined;
      this.want("due");
    });
    this.alarm = { at, cancel };
  }

  private want(...kinds: (Queue | "unserved" | "due")[]): void {
    if (!this.run) return;
    for (const kind of kinds) this.wanted.add(kind);
    this.looking ??= this.look(this.run);
  }

  /** What fails here is tried again at the next beat. */
  private async look(run: Run): Promise<void> {
    for (const kind of this.wanted) {
      this.wanted.delete(kind);
      if (!this.run) break;
      await (kind === "due" ? this.moveDue() : this.claim(kind, run)).catch((error: unknown) =>
        this.options.log.warn({ err: error }, "Could not read the waiting jobs"),
      );
    }
    this.looking = undefined;
  }

  private async moveDue(): Promise<void> {
    const { lane, clock } = this.options;
    const at = await nextJobAt(this.db, lane);
    if (at === null) return;
    if (at > clock.now()) return this.wakeAt(at);
    await this.db.transaction().execute(async (transaction) => {
      await this.queues.add(transaction, await takeDueJobs(transaction, lane, clock.now()));
    });
    this.want("due");
  }

  /**
   * A server takes no more turns than it has call slots, and leaves the rest to others. When a few wide trees fill it,
   * it also takes one turn of each tree that nobody is serving, and the slots go round.
   */
  private async claim(kind: Queue | "unserved", run: Run): Promise<void> {
    const turns = [...this.running.keys()].filter(({ queue }) => queue === "turns");
    const trees = new Set(turns.map(({ job }) => parseNodeJobId(job.id).treeId));
    const { concurrency } = this.options;
    const full = turns.length >= concurrency;
    const room = {
      others: OTHERS_PER_CLAIM,
      turns: concurrency - turns.length,
      unserved: full ? concurrency - trees.size : 0,
    }[kind];
    if (room <= 0) return;
    const claims = await this.queues.claim(kind === "others" ? kind : "turns", room, kind === "unserved");
    for (const claim of claims) {
      const abort = new AbortController();
      this.running.set(claim, { abort, done: this.runClaimed(claim, run, abort) });
    }
    if (claims.length > 0) this.want(kind);
  }

  private async runClaimed(claim: Claim, run: Run, abort: AbortController): Promise<void> {
    let ended = false;
    const fence = async (transaction: Db): Promise<void> => {
      if (ended || (await this.queues.hold(transaction, claim))) return;
      abort.abort();
      throw new Error("Another server has taken this job over.");
    };
    const at = await currentFence.run(fence, () => run(claim.job, abort.signal));
    ended = true;
    try {
      if (at === undefined) await this.queues.finish(this.db, claim);
      else {
        const dispatch = await this.db.transaction().execute(async (transaction) => {
          await this.queues.finish(transaction, claim);
          return this.stage(transaction, { jobs: [{ ...claim.job, at }], interrupts: [] });
        });
        dispatch();
      }
    } catch (error) {
      this.options.log.warn({ err: error, job: claim.job.kind }, "Could not record a job's end, so it will run again");
    }
    this.running.delete(claim);
    this.want(claim.queue);
  }
}
