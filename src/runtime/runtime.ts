import { createHash } from "node:crypto";
import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import { markHandled, type StoredEvent, saveEvent, unhandledEvents } from "../store/events.ts";
import type { Store } from "../store/schema.ts";
import { Trees } from "../store/trees.ts";
import type { Command, Start } from "../tree/commands.ts";
import { dueAt } from "../tree/lifecycle.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";
import type { HeadStarter, Outcome } from "./batch.ts";
import { type Clock, earliest } from "./clock.ts";
import { Committer } from "./committer.ts";
import { type Dispatcher, type Handler, type Job, parseNodeJobId } from "./jobs.ts";
import { Blobs, Records } from "./records.ts";
import { Deferred, type Surface } from "./surface.ts";

export type { Outcome };

const ANY_NODE = Symbol();
const LONGEST_RETRY_MS = 5 * 60_000;
const EVENT_LIFE_MS = 7 * 86_400_000;

/** The id of the tree that a start key gives. */
export function treeIdFor(key: string): string {
  return createHash("sha256").update(key).digest("hex").slice(0, 16);
}

/** Applies commands and runs the jobs that they cause. Everything it acknowledges has been committed. */
export class Runtime {
  readonly trees: Trees;
  readonly records: Records;
  readonly blobs: Blobs;
  readonly surfaces: Map<string, Surface> = new Map();
  /** Set once shutdown has begun. Jobs finish what is in flight and start nothing new. */
  stopping = false;
  private readonly committer: Committer;
  private readonly handlers: Map<string, Handler> = new Map();
  private readonly failures: Map<string, number> = new Map();
  private readonly changes: EventEmitter = new EventEmitter().setMaxListeners(0);
  private lastReceivedAt = 0;

  constructor(
    readonly store: Store,
    private readonly dispatcher: Dispatcher,
    readonly clock: Clock,
    readonly log: Logger,
  ) {
    this.trees = new Trees(store);
    this.committer = new Committer(this.trees, dispatcher, clock, ({ tree, nodes }) => {
      for (const { node, before } of nodes) this.changes.emit(ANY_NODE, tree.id, node, before);
      this.changes.emit(tree.id, tree);
    });
    this.records = new Records(store, this.committer);
    this.blobs = new Blobs(store, this.committer, clock);
    this.handle("timer", (id) => this.ring(id));
  }

  /** One key starts one tree, however often it is sent. */
  start(request: Omit<Start, "type">, key: string): Promise<Outcome> {
    return this.committer.submit({ treeId: treeIdFor(key), command: { ...request, type: "start" } });
  }

  /** Commands sent in the same tick are applied in order and share a commit. */
  submit(treeId: string, command: Command, key?: string): Promise<Outcome> {
    return this.committer.submit({ treeId, command, key });
  }

  /** The tree as committed. The object is shared and moves on with later commits; its nodes never change. */
  async tree(id: string): Promise<Tree | undefined> {
    return (await this.trees.load(this.store.db, [id])).get(id)?.tree;
  }

  /** The newest tree that was started at a place. */
  async treeAt(place: string): Promise<Tree | undefined> {
    const [newest] = await this.trees.list({ place, limit: 1 });
    return newest && this.tree(newest.id);
  }

  /** Calls `listener` after each commit that this process makes to the tree, until the result is called. */
  watch(treeId: string, listener: (tree: Tree) => void): () => void {
    this.changes.on(treeId, listener);
    return () => void this.changes.off(treeId, listener);
  }

  /** Calls `listener` for each change that this process commits to any node. */
  watchNodes(listener: (treeId: string, node: Node, before: Node | undefined) => void): void {
    this.changes.on(ANY_NODE, listener);
  }

  /** Stores an event for its surface to handle later. Acknowledge it once this resolves. */
  receive(surface: string, event: StoredEvent): Promise<void> {
    // Never the same twice, so that events of one millisecond keep their order.
    this.lastReceivedAt = Math.max(this.clock.now(), this.lastReceivedAt + 0.001);
    const receivedAt = this.lastReceivedAt;
    const job = { kind: `${surface}.event`, id: event.stream };
    return this.committer.write((db) => saveEvent(db, surface, event, receivedAt), [job]);
  }

  schedule(...jobs: Job[]): Promise<void> {
    return this.committer.write(async () => {}, jobs);
  }

  handle(kind: string, handler: Handler): void {
    this.handlers.set(kind, handler);
  }

  giveHeadStarts(starter: HeadStarter): void {
    this.committer.headStarter = starter;
  }

  attach(surface: Surface): void {
    this.surfaces.set(surface.name, surface);
    this.handle(`${surface.name}.event`, (stream, signal) => this.handleEvents(surface, stream, signal));
    for (const [key, handler] of Object.entries(surface.jobs ?? {})) this.handle(`${surface.name}.${key}`, handler);
  }

  /** Begins running jobs, those left by an earlier process included. Attach surfaces first. */
  open(): Promise<void> {
    return this.dispatcher.start((job, signal) => this.run(job, signal));
  }

  async close(graceMs: number): Promise<void> {
    this.stopping = true;
    await this.dispatcher.stop(graceMs);
    await this.committer.idle();
    await this.store.db.destroy();
  }

  private async run({ kind, id }: Job, signal: AbortSignal): Promise<number | undefined> {
    const key = `${kind} ${id}`;
    const handler = this.handlers.get(kind);
    // Its surface is not configured at present. The job waits for it.
    if (!handler) return this.clock.now() + LONGEST_RETRY_MS;
    const failures = this.failures.get(key) ?? 0;
    try {
      const nextAt = await handler(id, signal, failures);
      this.failures.delete(key);
      return signal.aborted ? this.clock.now() : nextAt;
    } catch (error) {
      if (signal.aborted) return this.clock.now();
      if (error instanceof Deferred) return error.until;
      this.failures.set(key, failures + 1);
      this.log.error({ err: error, job: kind, id }, "A job failed and will be tried again");
      return this.clock.now() + Math.min(LONGEST_RETRY_MS, 500 * 2 ** failures);
    }
  }

  private async ring(id: string): Promise<number | undefined> {
    const { treeId, nodeId } = parseNodeJobId(id);
    const outcome = await this.submit(treeId, { type: "timer", node: nodeId });
    return outcome.status === "done" ? dueAt(outcome.tree.node(nodeId)) : undefined;
  }

  /** An event that fails is kept for later, and does not hold up the ones behind it, such as a stop. */
  private async handleEvents(surface: Surface, stream: string, signal: AbortSignal): Promise<number | undefined> {
    let retryAt: number | undefined;
    let failure: unknown;
    for (const event of await unhandledEvents(this.store.db, surface.name, stream)) {
      try {
        await surface.onEvent?.(event, signal);
      } catch (error) {
        if (error instanceof Deferred) retryAt = earliest(retryAt, error.until);
        else failure ??= error;
        if (this.clock.now() - event.receivedAt < EVENT_LIFE_MS) continue;
        this.log.error({ err: error, event: event.id }, "Gave up on an event after a week");
      }
      await this.committer.write((db) => markHandled(db, surface.name, event.id));
    }
    if (failure) throw failure;
    return retryAt;
  }
}
