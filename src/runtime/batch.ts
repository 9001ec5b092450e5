import type { Db } from "../store/schema.ts";
import { addSpend, lockSpend } from "../store/spend.ts";
import { hasKey, type Loaded, saveKey, type Trees } from "../store/trees.ts";
import { dayOf } from "../tree/budget.ts";
import type { Command, Start } from "../tree/commands.ts";
import { type Changes, decide, emptyTree } from "../tree/decide.ts";
import type { Spend } from "../tree/draft.ts";
import { Tree } from "../tree/tree.ts";
import type { Node, SavedEntry } from "../tree/types.ts";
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
    const scopes = paying.flatMap(({ treeId }) => this.loaded.get(treeId)?.tree.setup.daily ?? []);
    for (const scope of [...new Set(scopes.map((daily) => daily.scope))].sort()) {
      this.today.set(scope, await lockSpend(this.trees.store, this.db, scope, dayOf(this.now)));
    }
  }

  async apply({ treeId, command, key }: Submission): Promise<Outcome> {
    const existing = this.pending.get(treeId)?.saved ?? this.loaded.get(treeId);
    const repeats = command.type === "start" || (key !== undefined && (await hasKey(this.db, treeId, key)));
    if (existing && repeats) return { status: "repeat", tree: existing.tree };
    const saved = command.type === "start" ? { tree: emptyTree(treeId, command, this.now), version: 0 } : existing;
    if (!saved) return { status: "refused", reason: "That tree no longer exists." };

    const decision = decide(this.pending.get(treeId)?.tree ?? saved.tree, command, {
      now: this.now,
      today: this.today,
    });
    if (decision.status === "refused") return decision;
    if (decision.status === "stale") return { status: "stale", tree: saved.tree };
    if (key !== undefined) await saveKey(this.db, treeId, key);
    this.accept(saved, decision.changes, "attempt" in command ? command.node : undefined);
    return { status: "done", tree: saved.tree, entries: decision.changes.entries };
  }

  private accept(saved: Loaded, changes: Changes, actor?: number): void {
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
