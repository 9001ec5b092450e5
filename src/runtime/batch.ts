import type { Db } from "../store/schema.ts";
import { addSpend, lockSpend } from "../store/spend.ts";
import { hasKey, type Loaded, saveKey, type Trees } from "../store/trees.ts";
import { dayOf } from "../tree/budget.ts";
import type { Command, Start } from "../tree/commands.ts";
import { type Changes, decide, emptyTree } from "../tree/decide.ts";
import type { Spend } from "../tree/draft.ts";
import { Tree } from "../tree/tree.ts";
import type { Node, NodeId, SavedEntry } from "../tree/types.ts";
import { mirrorJob, type Work, workFor } from "./jobs.ts";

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
  /** Called once: with the outcome before the node's job goes on, or without if the commit failed. */
  settle(outcome: Outcome | undefined): void;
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
  /** Nodes that have a turn coming, which their jobs have not begun to prepare. */
  ready: Set<NodeId>;
}

/** The commands that share one transaction: load, decide each in turn, write once. */
export class Batch {
  readonly work: Work = { jobs: [], interrupts: [] };
  private loaded: Map<string, Loaded> = new Map();
  private readonly pending: Map<string, Pending> = new Map();
  private readonly today: Map<string, Spend> = new Map();
  private readonly spent: Map<string, Spend & { scope: string; day: string }> = new Map();

  constructor(
    private readonly db: Db,
    private readonly trees: Trees,
    readonly now: number,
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
    this.accept(saved, decision.changes, command);
    return { status: "done", tree: saved.tree, entries: decision.changes.entries };
  }

  /** The active nodes that these commands have made ready for a turn, as they now stand. */
  *ready(): Generator<[Tree, Node]> {
    for (const { tree, ready } of this.pending.values()) {
      for (const id of ready) if (tree.node(id).state === "active") yield [tree, tree.node(id)];
    }
  }

  private accept(saved: Loaded, changes: Changes, command: Command | Start): void {
    const { id, setup, header } = saved.tree;
    let pending = this.pending.get(id);
    if (!pending) {
      pending = {
        saved,
        tree: new Tree(setup, header, saved.tree),
        version: saved.version + 1,
        entries: [],
        nodes: [],
        ready: new Set(),
      };
      this.pending.set(id, pending);
      this.work.jobs.push(...Object.keys(setup.surfaces).map((surface) => mirrorJob(surface, id)));
    }
    const { jobs, interrupts, ready } = workFor(pending.tree, changes.nodes, command);
    for (const node of ready) pending.ready.add(node);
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
    return [...this.pending.values()].map(({ saved, tree, version, nodes }) => {
      this.trees.remember(saved, version, { header: tree.header, nodes: tree.changed() });
      return { tree: saved.tree, nodes };
    });
  }
}

function sum(total: Spend | undefined, added: Spend): Spend {
  return {
    spentMicros: (total?.spentMicros ?? 0) + added.spentMicros,
    reservedMicros: (total?.reservedMicros ?? 0) + added.reservedMicros,
  };
}
