import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { type Db, Transient } from "../store/schema.ts";
import { transact } from "../store/transact.ts";
import type { Trees } from "../store/trees.ts";
import { Batch, type Changed, type HeadStarter, type Outcome, type Submission } from "./batch.ts";
import type { Clock } from "./clock.ts";
import { currentFence, type Fence } from "./fence.ts";
import type { Dispatcher, Job } from "./jobs.ts";

const GATHER_LIMIT = 64;
const QUIET_TURNS = 2;

interface Queued {
  submission?: Submission;
  fence?: Fence;
  run(batch: Batch, transaction: Db): Promise<unknown>;
  resolve(value: never): void;
  reject(error: unknown): void;
}

/** Every write goes through here. Writes that arrive together share one transaction, and so one wait for the disk. */
export class Committer {
  headStarter?: HeadStarter;
  private readonly writer: string = randomUUID();
  private commits = 0;
  private queue: Queued[] = [];
  private draining?: Promise<void>;

  constructor(
    private readonly trees: Trees,
    private readonly dispatcher: Dispatcher,
    private readonly clock: Clock,
    private readonly onChange: (changed: Changed) => void,
  ) {}

  submit(submission: Submission): Promise<Outcome> {
    return this.enqueue({ submission, run: (batch) => batch.apply(submission) });
  }

  write<Value>(write: (transaction: Db) => Promise<Value>, jobs: Job[] = []): Promise<Value> {
    return this.enqueue({
      run(batch, transaction) {
        batch.work.jobs.push(...jobs);
        return write(transaction);
      },
    });
  }

  async idle(): Promise<void> {
    while (this.draining) await this.draining;
  }

  private enqueue<Value>(item: Pick<Queued, "submission" | "run">): Promise<Value> {
    return new Promise((resolve, reject) => {
      this.queue.push({ ...item, fence: currentFence.getStore(), resolve, reject });
      this.draining ??= currentFence.run(undefined, () => this.drain());
    });
  }

  private async drain(): Promise<void> {
    do {
      await this.gather();
      const items = this.queue;
      this.queue = [];
      await this.commit(items);
    } while (this.queue.length > 0);
    this.draining = undefined;
  }

  /** Waits while writes keep coming, as in a burst of webhooks. A new connection takes a few turns to bring one. */
  private async gather(): Promise<void> {
    let quietTurns = 0;
    do {
      const before = this.queue.length;
      await setImmediate();
      quietTurns = this.queue.length > before ? 0 : quietTurns + 1;
    } while (quietTurns < QUIET_TURNS && this.queue.length < GATHER_LIMIT);
  }

  private async commit(items: Queued[]): Promise<void> {
    const receipt = { writer: this.writer, serial: ++this.commits };
    let batch: Batch | undefined;
    const done = await transact(this.trees.store, receipt, async (transaction) => {
      for (const fence of new Set(items.map((item) => item.fence))) await fence?.(transaction);
      batch = new Batch(transaction, this.trees, this.clock.now());
      await batch.load(items.flatMap(({ submission }) => submission ?? []));
      const values: unknown[] = [];
      for (const { run } of items) values.push(await run(batch, transaction));
      if (this.headStarter) await batch.giveHeadStarts(this.headStarter, this.dispatcher);
      await batch.save();
      return { batch, values, dispatch: await this.dispatcher.stage(transaction, batch.work) };
    }).catch(async (error: unknown) => {
      batch?.failed();
      // One broken tree must fail alone.
      if (items.length === 1 || error instanceof Transient) for (const { reject } of items) reject(error);
      else for (const item of items) await this.commit([item]);
    });
    if (!done) return;
    const changed = done.batch.committed();
    done.dispatch();
    for (const [at, { resolve }] of items.entries()) resolve(done.values[at] as never);
    for (const each of changed) this.onChange(each);
  }
}
