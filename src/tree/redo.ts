import type { Draft } from "./draft.ts";
import { reaches } from "./graph.ts";
import { finish } from "./lifecycle.ts";
import { dependenciesOf, isCordsOwn, isFinished } from "./tree.ts";
import { type Node, type NodeId, ROOT } from "./types.ts";
import { titleOf } from "./view.ts";

/** Replaces a node's attempt with one that has yet to start. */
export function supersede(draft: Draft, id: NodeId): void {
  reopen(draft, id);
  if (draft.node(id).superseded) return;
  // An approval holds for the whole tree, whichever attempt asked for it.
  const dropped = draft.descendants(id).filter((below) => !(isCordsOwn(below) && isFinished(below)));
  const { name, inbox, question, pausedBy } = draft.node(id);
  for (const below of dropped) {
    if (!isFinished(draft.node(below.id))) finish(draft, below.id, "cancelled", `${name} was restarted.`);
    draft.update(below.id, { superseded: true });
    if (!isCordsOwn(below)) draft.updateHeader({ nodeCount: draft.header.nodeCount - 1 });
  }
  const fromBelow = dropped.flatMap((below) =>
    below.inbox.map((note) => ({ ...note, text: `For the earlier task "${titleOf(below)}". ${note.text}` })),
  );
  draft.update(id, {
    state: pausedBy === undefined ? "pending" : "paused",
    attempt: undefined,
    startedAt: undefined,
    hold: undefined,
    inbox: [...inbox, ...fromBelow].filter((note) => note.lasting),
    question: question && { ...question, holder: undefined, askedAt: undefined, answeredBy: undefined },
  });
  if (dropped.length > 0) invalidate(draft, new Set(dropped.map((below) => below.id)), id);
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
    revised: node.revised || node.reported,
    attempt: node.attempt && {
      ...node.attempt,
      interrupted: node.attempt.replyId !== undefined,
      resting: true,
      modelCalls: 0,
      strikes: undefined,
    },
  });
  if (id === ROOT && outdates) {
    const endings = node.endings ?? [];
    draft.update(id, {
      endings: endings.map((end, at) => (at === endings.length - 1 ? { ...end, outdated: true } : end)),
    });
  }
  invalidate(draft, new Set([id]), id);
}

/** Whatever rested on the `withdrawn` outcomes now waits for `successor`. */
function invalidate(draft: Draft, withdrawn: ReadonlySet<NodeId>, successor: NodeId): void {
  const isWithdrawn = (id: NodeId): boolean => withdrawn.has(id);
  // Children first: a child's own readers must be found before its parent's restart drops it.
  for (const { id } of draft.nodes().reverse()) {
    const { superseded, blockedBy, attempt, origin, parent = ROOT } = draft.node(id);
    if (superseded || id === successor || draft.node(successor).superseded) continue;
    if (!isWithdrawn(successor) && blockedBy.some(isWithdrawn) && !reaches(draft, successor, new Set([id]))) {
      draft.update(id, { blockedBy: [...new Set(blockedBy.map((other) => (isWithdrawn(other) ? successor : other)))] });
    }
    if (attempt?.saw.some(isWithdrawn) || origin?.saw?.some(isWithdrawn)) {
      if (draft.isBelow(successor, id)) tellAncestor(draft, id, withdrawn, successor);
      else restartReader(draft, draft.node(id), successor);
    }
    if (isWithdrawn(draft.node(id).cancelledFor ?? 0) && !stoppedAt(draft, parent)) supersede(draft, id);
  }
}

/** The highest cancelled node on the way down to this one. */
function stoppedAt(draft: Draft, id: NodeId): Node | undefined {
  return [...draft.ancestors(id), draft.node(id)].find((node) => node.state === "cancelled");
}

/** It hears the new outcome in due course. It is woken now only if it has work under way that it may want to change. */
function tellAncestor(draft: Draft, id: NodeId, withdrawn: ReadonlySet<NodeId>, changed: NodeId): void {
  if (!draft.node(id).attempt) return;
  draft.updateAttempt(id, { saw: draft.attempt(id).saw.filter((seen) => !withdrawn.has(seen)) });
  const isOtherWork = (child: Node): boolean =>
    !isFinished(child) &&
    child.attempt !== undefined &&
    !child.revised &&
    child.id !== changed &&
    !draft.isBelow(changed, child.id);
  if (!draft.someChild(id, isOtherWork)) return;
  const text = `The outcome of ${draft.node(changed).name} has been taken back. Stop or modify any work that you based on it.`;
  draft.notify(id, { text });
}

function restartReader(draft: Draft, reader: Node, changed: NodeId): void {
  if (!dependenciesOf(reader).includes(changed) && !reaches(draft, changed, new Set([reader.id]))) {
    draft.update(reader.id, { after: [...(reader.after ?? []), changed] });
  }
  if (!reader.attempt) return;
  // Work that was stopped loses what it built on the old result, and stays stopped.
  const stopped = stoppedAt(draft, reader.id);
  supersede(draft, reader.id);
  if (stopped && !isFinished(draft.node(stopped.id))) finish(draft, stopped.id, "cancelled", stopped.reason ?? "");
}
