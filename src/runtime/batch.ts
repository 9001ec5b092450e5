import type { Db } from "../store/schema.ts";
import { addSpend, lockSpend } from "../store/spend.ts";
import type { Loaded } from "../store/tree-cache.ts";
import { hasKey, saveKey, type Trees } from "../store/trees.ts";
import { dayOf } from "../tree/budget.ts";
import type { Command, Start } from "../tree/commands.ts";
import { type Changes, decide, emptyTree } from "../tree/decide.ts";
import type { Spend } from "../tree/draft.ts";
import { Tree } from "../tree/tree.ts";
import type { Node, NodeId, SavedEntry } from "../tree/types.ts";
import { type Dispatcher, type Job, mirrorJob, nodeJobId, parseNodeJobId, type Work, workFor } from "./jobs.ts";

export interface Submission {
  treeId: string;
  command: Command | Start;
  key?: string;
}

/** `tree` is as committed. `repeat` means that this key had already been used. */
export type Outcome =
  | { status: "done"; tree: Tree; entries: SavedEntry[] }
  | { status: "repeat" | "stale"; tree: Tree }
  | { status: "refused"; reason: string };

/** The first command of a node's turn, which shares the commit that makes the node ready for it. */
export interface HeadStart {
  command: Command;
  /** Called before the node's job goes on. */
  onCommit(outcome: Outcome): void;
  onFailure(): void;
}

/** It runs inside a transaction, so it cannot wait for anything. */
export type HeadStarter = (tree: Tree, node: Node, now: number) => HeadStart | undefined;

export interface Changed {
  tree: Tree;
  nodes: { node: Node; before: Node | undefined }[];
}

interface Pending extends Loaded {
  saved: Loaded;
  entries: SavedEntry[];
  nodes: Changed["nodes"];
}

/** The commands that share one transaction: load, decide each in turn, write once. */
export class Batch {
  readonly work: Work = { jobs: [], interrupts: [] };
  private loaded: Map<string, Loaded> = new Map();
  private readonly pending: Map<string, Pending> = new Map();
  /** The jobs that have ended a turn here, and wait to begin the next. */
  private readonly acted: Job[] = [];
  private readonly headStarts: HeadStart[] = [];
  private readonly afterCommit: (() => void)[] = [];
  private readonly today: Map<string, Spend> = new Map();
  private readonly spent: Map<string, Spend & { scope: string; day: string }> = new Map();

  constructor(
    private readonly db: Db,
    private readonly trees: Trees,
    private readonly now: number,
  ) {}

  /** Locks trees, then daily totals, each in sorted order, so that servers cannot deadlock. */
  async load(submissions: Submission[]): Promise<void> {
    this.loaded = await this.trees.load(this.db, [...new Set(submissions.map(({ treeId }) => treeId))], { lock: true });
    const paying = submissions.filter(({ command }) => "callId" in command);
    await this.lockDays(paying.flatMap(({ treeId }) => this.loaded.get(treeId)?.tree.setup.daily ?? []));
  }

  private async lockDays(daily: { scope: string }[]): Promise<void> {
    for (const scope of daily.map((each) => each.scope).sort()) {
      if (this.today.has(scope)) continue;
      this.today.set(scope, await lockSpend(this.trees.store, this.db, scope, dayOf(this.now)));
    }
  }

  async apply({ treeId, command, key }: Submission): Promise<Outcome> {
    const existing = this.pending.get(treeId)?.saved ?? this.loaded.get(treeId);
    const repeats = command.type === "start" || (key !== undefined && (await hasKey(this.db, treeId, key)));
    if (existing && repeats) return { status: "repeat", tree: existing.tree };
    const saved = command.type === "start" ? { tree: emptyTree(treeId, command, this.now), version: 0 } : existing;
    if (!saved) return { status: "refused", reason: "That tree no longer exists." };

    if ("callId" in command) await this.lockDays(saved.tree.setup.daily);
    const decision = decide(this.pending.get(treeId)?.tree ?? saved.tree, command, {
      now: this.now,
      today: this.today,
    });
    if (decision.status === "refused") return decision;
    if (decision.status === "stale") return { status: "stale", tree: saved.tree };
    if (key !== undefined) await saveKey(this.db, treeId, key);
    this.accept(saved, decision.changes, "attempt" in command ? command.node : undefined);
    if (command.type === "act") this.acted.push({ kind: "turn", id: nodeJobId(treeId, command.node) });
    return { status: "done", tree: saved.tree, entries: decision.changes.entries };
  }

  /** Only for turns that will go on the moment this commits, so that no slot or reservation is left waiting. */
  async giveHeadStarts(starter: HeadStarter, dispatcher: Dispatcher): Promise<void> {
    const turns = [
      ...this.acted.filter((job) => dispatcher.statusOf(job) === "running"),
      ...this.work.jobs.filter((job) => job.kind === "turn" && dispatcher.statusOf(job) === "startable"),
    ];
    for (const { id } of turns) {
      const { treeId, nodeId } = parseNodeJobId(id);
      const { tree } = this.pending.get(treeId) as Pending;
      const headStart = tree.node(nodeId).state === "active" && starter(tree, tree.node(nodeId), this.now);
      if (!headStart) continue;
      this.headStarts.push(headStart);
      const outcome = await this.apply({ treeId, command: headStart.command });
      this.afterCommit.push(() => headStart.onCommit(outcome));
    }
  }

  private accept(saved: Loaded, changes: Changes, actor?: NodeId): void {
    const { id, setup, header } = saved.tree;
    let pending = this.pending.get(id);
    if (!pending) {
      pending = {
        saved,
        tree: new Tree(setup, header, saved.tree),
        version: saved.version + 1,
        entries: [],
        nodes: [],
      };
      this.pending.set(id, pending);
      this.work.jobs.push(...Object.keys(setup.surfaces).map((surface) => mirrorJob(surface, id)));
    }
    const { jobs, interrupts } = workFor(pending.tree, changes.nodes, actor);
    this.work.jobs.push(...jobs);
    this.work.interrupts.push(...interrupts);
    for (const node of changes.nodes) pending.nodes.push({ node, before: pending.tree.find(node.id) });
    pending.tree.absorb(changes);
    pending.entries.push(...changes.entries);

    for (const { day, ...added } of changes.spend) {
      for (const { scope } of setup.daily) {
        const key = `${day} ${scope}`;
        this.spent.set(key, { scope, day, ...sum(this.spent.get(key), added) });
        if (day === dayOf(this.now)) this.today.set(scope, sum(this.today.get(scope), added));
      }
    }
  }

  async save(): Promise<void> {
    await this.trees.save(this.db, [...this.pending.values()], this.now);
    for (const { scope, day, ...added } of this.spent.values()) await addSpend(this.db, scope, day, added);
  }

  /** Shows the changes to the rest of this process. */
  committed(): Changed[] {
    const changed = [...this.pending.values()].map(({ saved, tree, version, nodes }) => {
      this.trees.remember(saved, version, { header: tree.header, nodes: tree.changed() });
      return { tree: saved.tree, nodes };
    });
    for (const tell of this.afterCommit) tell();
    return changed;
  }

  failed(): void {
    for (const { onFailure } of this.headStarts) onFailure();
  }
}

function sum(total: Spend | undefined, added: Spend): Spend {
  return {
    spentMicros: (total?.spentMicros ?? 0) + added.spentMicros,
    reservedMicros: (total?.reservedMicros ?? 0) + added.reservedMicros,
  };
}
