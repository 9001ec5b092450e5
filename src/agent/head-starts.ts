import { randomUUID } from "node:crypto";
import type { Models } from "../models/types.ts";
import type { HeadStart } from "../runtime/batch.ts";
import { nodeJobId } from "../runtime/jobs.ts";
import type { Release, Slots } from "../runtime/slots.ts";
import type { Begin } from "../tree/commands.ts";
import { turnOf } from "../tree/conversation.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, NodeId, SavedEntry } from "../tree/types.ts";
import { hasNothingToMerge } from "./merge.ts";
import type { SizedPreamble, Toolbox } from "./toolbox.ts";
import { coldPrefix } from "./warming.ts";

/** A call that has its slot and its reservation, and has only to be made. */
export interface ReservedCall {
  begin: Begin;
  preamble: SizedPreamble;
  release: Release;
  /** The tree, and what it added to the conversation, as of the commit that reserved the call. */
  tree: Tree;
  entries: SavedEntry[];
}

/** Undefined if the node's model has no price. */
export function beginCommand(models: Models, tree: Tree, node: Node, preamble: SizedPreamble): Begin | undefined {
  const model = tree.setup.models[node.tier];
  const spec = models.spec(model);
  if (!spec) return undefined;
  const input = Math.max(spec.input, spec.cacheWrite, spec.cacheRead);
  const tariff = { ...spec, model, input, preambleBytes: preamble.bytes };
  return { type: "begin", ...turnOf(node), callId: randomUUID(), preamble: preamble.id, tariff };
}

/**
 * Reserves a call in the commit that makes its node ready, and keeps it for the node's job. That saves a wait for
 * the disk at each step. A call that needs anything first, such as a slot or a merge, is left to the job.
 */
export class HeadStarts {
  private readonly reserved: Map<string, ReservedCall> = new Map();

  constructor(
    private readonly models: Models,
    private readonly toolbox: Toolbox,
    private readonly slots: Slots,
  ) {}

  offer(tree: Tree, node: Node, now: number): HeadStart | undefined {
    if (node.attempt?.replyId || node.calls.length > 0) return undefined;
    if (coldPrefix(tree, node, now) || !hasNothingToMerge(tree, node)) return undefined;
    const preamble = this.toolbox.preambleAtHand(tree);
    const begin = preamble && beginCommand(this.models, tree, node, preamble);
    const release = begin && this.slots.takeIfFree();
    if (!release) return undefined;
    return {
      command: begin,
      onCommit: (outcome) => {
        if (outcome.status !== "done" || outcome.tree.node(node.id).calls.length === 0) return release();
        const call = { begin, preamble, release, tree: outcome.tree, entries: outcome.entries };
        this.reserved.set(nodeJobId(tree.id, node.id), call);
      },
      onFailure: release,
    };
  }

  peek(treeId: string, nodeId: NodeId): ReservedCall | undefined {
    return this.reserved.get(nodeJobId(treeId, nodeId));
  }

  take(treeId: string, nodeId: NodeId): ReservedCall | undefined {
    const call = this.peek(treeId, nodeId);
    this.reserved.delete(nodeJobId(treeId, nodeId));
    return call;
  }
}
