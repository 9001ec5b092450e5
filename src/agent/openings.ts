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
export interface Opening {
  begin: Begin;
  preamble: SizedPreamble;
  release: Release;
}

/** An opening that was reserved for a node's job, with the tree and the entries that the job has not seen. */
export interface Reserved extends Opening {
  tree: Tree;
  entries: SavedEntry[];
}

/** Undefined if the node's model has no price. */
export function beginning(models: Models, tree: Tree, node: Node, preamble: SizedPreamble): Begin | undefined {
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
export class Openings {
  private readonly reserved: Map<string, Reserved> = new Map();

  constructor(
    private readonly models: Models,
    private readonly toolbox: Toolbox,
    private readonly slots: Slots,
  ) {}

  offer(tree: Tree, node: Node, now: number): HeadStart | undefined {
    if (node.attempt?.replyId || node.calls.length > 0) return undefined;
    if (coldPrefix(tree, node, now) || !hasNothingToMerge(tree, node)) return undefined;
    const preamble = this.toolbox.preambleAtHand(tree);
    const begin = preamble && beginning(this.models, tree, node, preamble);
    const release = begin && this.slots.takeIfFree();
    if (!release) return undefined;
    return {
      command: begin,
      settle: (outcome) => {
        if (outcome?.status !== "done" || outcome.tree.node(node.id).calls.length === 0) return release();
        const reserved = { begin, preamble, release, tree: outcome.tree, entries: outcome.entries };
        this.reserved.set(nodeJobId(tree.id, node.id), reserved);
      },
    };
  }

  peek(treeId: string, nodeId: NodeId): Reserved | undefined {
    return this.reserved.get(nodeJobId(treeId, nodeId));
  }

  take(treeId: string, nodeId: NodeId): Reserved | undefined {
    const reserved = this.peek(treeId, nodeId);
    this.reserved.delete(nodeJobId(treeId, nodeId));
    return reserved;
  }
}
