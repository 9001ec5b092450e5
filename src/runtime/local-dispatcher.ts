import type { Logger } from "pino";
import { deleteJobs, dueJobs, earliestOfEach, type JobRow, keyOf, nextJobAt, saveJobs } from "../store/jobs.ts";
import type { Db } from "../store/schema.ts";
import { type Clock, earliest } from "./clock.ts";
import type { Dispatcher, Job, Work } from "./jobs.ts";

const TIDY_AFTER_MS = 1_000;

interface Running {
  abort: AbortController;
  done: Promise<void>;
  /** When it was asked for again while running. */
  againAt?: number;
}

/**
 * Runs one lane of jobs in this process, which must be the lane's only owner. The table is the truth and memory
 * holds only what is running: there are no claims to write, and a job that waits costs nothing.
 */
export class LocalDispatcher implements Dispatcher {
  private readonly running: Map<string, Running> = new Map();
  /** Finished runs whose rows are brought up to date by the next transaction, whoever makes it. */
  private readonly finished: Map<string, Job> = new Map();
  private alarm?: { at: number; cancel(): void };
  private run?: Parameters<Dispatcher["start"]>[0];

  constructor(
    private readonly db: Db,
    private readonly lane: string,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  statusOf(job: Job): "startable" | "running" | undefined {
    return this.run && (this.running.has(keyOf(job)) ? "running" : "startable");
  }

  async stage(transaction: Db, { jobs, interrupts }: Work): Promise<() => void> {
    const finished = [...this.finished.values()];
    this.finished.clear();
    const rows = earliestOfEach([...finished.filter(({ at }) => at !== undefined), ...jobs], this.clock.now());
    const idle: JobRow[] = [];
    for (const row of rows) {
      // Noted now, not after the commit: a run that ends in between must not have this request's row deleted.
      const running = this.running.get(keyOf(row));
      if (running) running.againAt = earliest(running.againAt, row.at);
      else idle.push(row);
    }
    const interrupted = interrupts.map((job) => this.running.get(keyOf(job)));
    await deleteJobs(transaction, this.lane, finished);
    await saveJobs(transaction, this.lane, rows);
    return () => {
      for (const running of interrupted) running?.abort.abort();
      for (const row of idle) this.launch(row);
    };
  }

  async start(run: Parameters<Dispatcher["start"]>[0]): Promise<void> {
    this.run = run;
    await this.wake();
  }

  async stop(graceMs: number): Promise<void> {
    this.run = undefined;
    this.alarm?.cancel();
    const running = [...this.running.values()];
    const cancel = this.clock.after(graceMs, () => {
      for (const { abort } of running) abort.abort();
    });
    await Promise.all(running.map(({ done }) => done));
    cancel();
    await this.wake();
  }

  private launch(job: JobRow): void {
    const key = keyOf(job);
    const already = this.running.get(key);
    if (already) already.againAt = earliest(already.againAt, job.at);
    if (already || !this.run) return;
    if (job.at > this.clock.now()) {
      this.wakeAt(job.at);
      return;
    }
    this.finished.delete(key);
    const abort = new AbortController();
    const running: Running = {
      abort,
      done: this.run(job, abort.signal).then((nextAt) => {
        const at = earliest(nextAt, running.againAt);
        this.running.delete(key);
        this.finished.set(key, { ...job, at });
        this.wakeAt(this.clock.now() + TIDY_AFTER_MS);
        if (at !== undefined) this.launch({ ...job, at });
      }),
    };
    this.running.set(key, running);
  }

  private wakeAt(at: number): void {
    if (!this.run || (this.alarm && this.alarm.at <= at)) return;
    this.alarm?.cancel();
    this.alarm = { at, cancel: this.clock.after(at - this.clock.now(), () => void this.wake()) };
  }

  private async wake(): Promise<void> {
    this.alarm = undefined;
    try {
      const { due, nextAt } = await this.db.transaction().execute(async (transaction) => {
        await this.stage(transaction, { jobs: [], interrupts: [] });
        const now = this.clock.now();
        return {
          due: await dueJobs(transaction, this.lane, now),
          nextAt: await nextJobAt(transaction, this.lane, now),
        };
      });
      for (const job of due) if (!this.running.has(keyOf(job)) && !this.finished.has(keyOf(job))) this.launch(job);
      if (nextAt !== null) this.wakeAt(nextAt);
    } catch (error) {
      this.log.error({ err: error }, "Could not read the waiting jobs");
      this.wakeAt(this.clock.now() + TIDY_AFTER_MS);
    }
  }
}
