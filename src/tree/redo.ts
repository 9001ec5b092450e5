import type { Draft } from "./draft.ts";
import { reaches } from "./graph.ts";
import { finish } from "./lifecycle.ts";
import { dependenciesOf, isCordsOwn, isFinished } from "./tree.ts";
import { type Node, type NodeId, ROOT } from "./types.ts";

/** Replaces a node's attempt with one that has yet to start. */
export function supersede(draft: Draft, id: NodeId): void {
  reopen(draft, id);
  if (draft.node(id).superseded) return;
  for (const below of draft.descendants(id)) {
    // An approval holds for the whole tree, whichever attempt asked for it.
    if (isCordsOwn(below) && isFinished(below)) continue;
    if (!isFinished(draft.node(below.id)))
      finish(draft, below.id, "cancelled", `${draft.node(id).name} was restarted.`);
    draft.update(below.id, { superseded: true });
    if (!isCordsOwn(below)) draft.updateHeader({ nodeCount: draft.header.nodeCount - 1 });
  }
  const { inbox, question, pausedBy } = draft.node(id);
  draft.update(id, {
    state: pausedBy === undefined ? "pending" : "paused",
    attempt: undefined,
    startedAt: undefined,
    hold: undefined,
    inbox: inbox.filter((note) => note.lasting),
    question: question && { ...question, holder: undefined, askedAt: undefined, answeredBy: undefined },
  });
}

/**
 * Takes back a finished node's outcome and keeps its conversation. Its ancestors reopen to hear the new outcome,
 * everything else that saw the old one starts again, and what was cancelled for it comes back.
 */
export function reopen(draft: Draft, id: NodeId, { outdates } = { outdates: true }): void {
  const node = draft.node(id);
  if (!isFinished(node) || node.superseded) return;
  if (node.parent !== undefined) {
    reopen(draft, node.parent, { outdates });
    draft.touched.add(node.parent);
  }
  // Reopening an ancestor can restart another, which drops this node.
  if (draft.node(id).superseded) return;
  const paused = node.parent !== undefined && draft.node(node.parent).pausedBy === "person";
  draft.update(id, {
    state: paused ? "paused" : "waiting",
    pausedBy: paused ? "person" : undefined,
    result: undefined,
    reason: undefined,
    cancelledFor: undefined,
    finishedAt: undefined,
    reported: undefined,
    attempt: node.attempt && { ...node.attempt, resting: true, modelCalls: 0, strikes: undefined },
  });
  if (id === ROOT && outdates) {
    const endings = node.endings ?? [];
    draft.update(id, {
      endings: endings.map((end, at) => (at === endings.length - 1 ? { ...end, outdated: true } : end)),
    });
  }
  // Children first: a child's own readers must be found before its parent's restart drops it.
  for (const { id: other } of draft.nodes().reverse()) {
    const reader = draft.node(other);
    if (reader.superseded || other === id) continue;
    if (reader.attempt?.saw.includes(id) || reader.origin?.saw?.includes(id)) forget(draft, reader, id);
    if (draft.node(other).cancelledFor === id && !stoppedAt(draft, reader.parent ?? ROOT)) supersede(draft, other);
  }
}

/** The highest cancelled node on the way down to this one. */
function stoppedAt(draft: Draft, id: NodeId): Node | undefined {
  return [...draft.ancestors(id), draft.node(id)].find((node) => node.state === "cancelled");
}

function forget(draft: Draft, reader: Node, changed: NodeId): void {
  if (draft.isBelow(changed, reader.id)) {
    draft.updateAttempt(reader.id, { saw: draft.attempt(reader.id).saw.filter((id) => id !== changed) });
    return;
  }
  if (!dependenciesOf(reader).includes(changed) && !reaches(draft, changed, new Set([reader.id]))) {
    draft.update(reader.id, { after: [...(reader.after ?? []), changed] });
  }
  if (!reader.attempt) return;
  // Work that was stopped loses what it built on the old result, and stays stopped.
  const stopped = stoppedAt(draft, reader.id);
  supersede(draft, reader.id);
  if (stopped && !isFinished(draft.node(stopped.id))) finish(draft, stopped.id, "cancelled", stopped.reason ?? "");
}
