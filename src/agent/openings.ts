import { randomUUID } from "node:crypto";
import type { Models } from "../models/types.ts";
import type { HeadStart } from "../runtime/batch.ts";
import type { Release, Slots } from "../runtime/slots.ts";
import type { Begin } from "../tree/commands.ts";
import { turnOf } from "../tree/conversation.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, SavedEntry } from "../tree/types.ts";
import { hasNothingToMerge } from "./merge.ts";
import type { SizedPreamble, Toolbox } from "./toolbox.ts";
import { coldPrefix } from "./warming.ts";

/** A call that has its slot and its reservation, and has only to be made. */
export interface Opening {
  begin: Begin;
  preamble: SizedPreamble;
  release: Release;
  /** What reserving it added to the conversation, unless the node's own job did that. */
  entries?: SavedEntry[];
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
  private readonly reserved: Map<string, Opening> = new Map();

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
        const isReserved = outcome?.status === "done" && outcome.tree.node(node.id).calls.length > 0;
        if (isReserved) this.reserved.set(begin.callId, { begin, preamble, release, entries: outcome.entries });
        else release();
      },
    };
  }

  has(callId: string): boolean {
    return this.reserved.has(callId);
  }

  take({ calls: [call] }: Node): Opening | undefined {
    const opening = call && this.reserved.get(call.id);
    if (opening) this.reserved.delete(call.id);
    return opening;
  }
}
