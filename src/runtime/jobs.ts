import type { Db } from "../store/schema.ts";
import { dueAt } from "../tree/lifecycle.ts";
import type { Tree } from "../tree/tree.ts";
import { type Node, type NodeId, ROOT } from "../tree/types.ts";

/** Carries ids only, and may run more than once. Of one kind and id, one runs at a time. */
export interface Job {
  kind: string;
  id: string;
  /** By default, at once. */
  at?: number;
}

/** Returns when to run again, if ever. A handler that throws is run again after a growing delay. */
export type Handler = (id: string, signal: AbortSignal, failuresSoFar: number) => Promise<number | undefined>;

export interface Work {
  jobs: Job[];
  /** Running jobs to abort, wherever they run. */
  interrupts: Job[];
}

export interface Dispatcher {
  /** Whether the job, staged now, would start in this process at once or is running here, if either is sure. */
  statusOf(job: Job): "startable" | "running" | undefined;
  /** Adds work to the caller's transaction. The returned function is called once that has committed. */
  stage(transaction: Db, work: Work): Promise<() => void>;
  /** `run` never throws. */
  start(run: (job: Job, signal: AbortSignal) => Promise<number | undefined>): Promise<void>;
  /** Starts nothing more, and aborts what is still running after `graceMs`. Unfinished jobs stay saved. */
  stop(graceMs: number): Promise<void>;
}

export function mirrorJob(surface: string, treeId: string): Job {
  return { kind: `${surface}.mirror`, id: treeId };
}

export function nodeJobId(treeId: string, nodeId: NodeId): string {
  return `${treeId}/${nodeId}`;
}

export function parseNodeJobId(id: string): { treeId: string; nodeId: NodeId } {
  const [treeId = "", nodeId] = id.split("/");
  return { treeId, nodeId: Number(nodeId) };
}

/** The jobs that follow from changes to a tree's nodes. `actor` is the node whose own turn made them. */
export function workFor(before: Tree, nodes: Node[], actor?: NodeId): Work {
  const work: Work = { jobs: [], interrupts: [] };
  for (const node of nodes) {
    if (node.id === ROOT && before.setup.externalRoot) continue;
    const id = nodeJobId(before.id, node.id);
    const old = before.find(node.id);
    const carriesOn = old?.state === "active" && node.state === "active" && old.attempts === node.attempts;
    if (old?.state === "active" && !carriesOn && node.id !== actor) work.interrupts.push({ kind: "turn", id });
    if (node.state === "active" && !carriesOn) work.jobs.push({ kind: "turn", id });
    const at = dueAt(node);
    if (at !== undefined && at !== (old && dueAt(old))) work.jobs.push({ kind: "timer", id, at });
  }
  return work;
}
