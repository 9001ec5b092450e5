import { questionNote } from "./context.ts";
import type { Draft } from "./draft.ts";
import { reaches } from "./graph.ts";
import { isDeclined } from "./results.ts";
import { dependenciesOf, isCordsOwn, isFinished, type Tree } from "./tree.ts";
import { type Ending, type Node, type NodeId, type Question, ROOT } from "./types.ts";

/** Ends every command: moves each node that can move, until none can. */
export function settle(draft: Draft): void {
  do {
    for (const id of draft.touched) {
      draft.touched.delete(id);
      advance(draft, draft.node(id));
    }
  } while (escalate(draft));
}

function advance(draft: Draft, node: Node): void {
  if (isFinished(node)) return;
  if (node.startedAt === undefined) startIfReady(draft, node);
  else if (node.state === "paused") return;
  else if (node.question) takeDefaultIfDue(draft, node, node.question);
  else wakeIfDue(draft, node);
}

/** Why nothing can be built on this node, if so. */
export function deadEnd(node: Node): string | undefined {
  if (node.state === "failed") return `${node.name} failed`;
  if (node.state === "cancelled") return `${node.name} was cancelled`;
  return isDeclined(node) ? `${node.name} was not approved` : undefined;
}

function startIfReady(draft: Draft, node: Node): void {
  const lost = node.blockedBy.map((id) => draft.node(id)).find(deadEnd);
  if (lost) {
    // A chain of cancellations repeats its first cause, not every link.
    const reason =
      lost.cancelledFor !== undefined ? lost.reason : `${deadEnd(lost)}: ${lost.reason ?? lost.result ?? ""}`;
    finish(draft, node.id, "cancelled", reason ?? "");
    draft.update(node.id, { cancelledFor: lost.id });
    return;
  }
  if (node.state === "paused" || !dependenciesOf(node).every((id) => isFinished(draft.node(id)))) return;

  const state = node.question ? "waiting" : "active";
  draft.update(node.id, { state, startedAt: draft.now, attempts: node.attempts + 1 });
  if (!node.question) startAttempt(draft, node);
  else passQuestion(draft, node, node.question.toParent ? draft.node(node.parent ?? ROOT).parent : undefined);
}

function startAttempt(draft: Draft, node: Node): void {
  const siblings = node.kind === "fork" ? draft.children(node.parent ?? ROOT).filter((n) => !isCordsOwn(n)) : [];
  const known = [...dependenciesOf(node).map((id) => draft.node(id)), ...siblings];
  const given = [...new Set(known.filter((other) => other.state === "complete").map((other) => other.id))];
  const { spans = [], size = { bytes: 0 }, saw = [], head, taken } = node.origin ?? {};
  draft.update(node.id, {
    attempt: {
      inherited: spans,
      from: 0,
      length: 0,
      size,
      given,
      saw: [...new Set([...saw, ...given])],
      notesRead: 0,
      modelCalls: 0,
      files: head === undefined ? undefined : { start: head, head, taken },
    },
  });
}

function wakeIfDue(draft: Draft, node: Node): void {
  const hold = node.hold?.until !== undefined && node.hold.until <= draft.now ? undefined : node.hold;
  const resting = Boolean(draft.attempt(node.id).resting) && !hasCauseToWake(draft, node);
  const state = hold || resting ? "waiting" : "active";
  if (state !== node.state || hold !== node.hold) draft.update(node.id, { state, hold });
}

export function hasUnreadNotes(node: Node): boolean {
  return node.inbox.length > (node.attempt?.notesRead ?? 0);
}

function hasCauseToWake(tree: Tree, node: Node): boolean {
  if (hasUnreadNotes(node) || !tree.someChild(node.id, (child) => !isFinished(child))) return true;
  const owesAnswer = heldQuestions(tree).some((asked) => asked.question?.holder === node.id);
  return owesAnswer && tree.someChild(node.id, (child) => isFinished(child) && !child.reported);
}

export function finish(draft: Draft, id: NodeId, state: Ending["state"], text: string): void {
  const end = { finishedAt: draft.now, hold: undefined, pausedBy: undefined };
  const node = draft.update(id, { ...end, state, ...(state === "complete" ? { result: text } : { reason: text }) });
  for (const child of draft.children(id)) {
    if (!isFinished(child)) finish(draft, child.id, "cancelled", state === "complete" ? "No longer needed." : text);
  }
  for (const dependent of draft.dependents(id)) draft.touched.add(dependent.id);
  if (node.parent !== undefined) {
    draft.touched.add(node.parent);
    return;
  }
  const { spentMicros, repository, heard } = draft.header;
  const ending = { state, text, spentMicros, head: node.attempt?.files?.head, commit: repository?.commit, heard };
  draft.update(id, { endings: [...(node.endings ?? []), ending] });
  draft.updateHeader({ wrappingUp: undefined });
}

export function finishQuestion(draft: Draft, node: Node, text: string, answeredBy: Question["answeredBy"]): void {
  if (node.question) draft.update(node.id, { question: { ...node.question, answeredBy } });
  finish(draft, node.id, "complete", text);
}

/** Lets every node that waits for money or for a person's decision try again. */
export function releaseHolds(draft: Draft): void {
  draft.updateHeader({ starved: undefined });
  for (const node of draft.nodes()) {
    if (node.hold && node.hold.until === undefined) draft.update(node.id, { hold: undefined });
  }
}

/** When the node next needs attention even if nothing else happens. */
export function dueAt(node: Node): number | undefined {
  if (node.state !== "waiting") return undefined;
  const { askedAt, timeoutMinutes } = node.question ?? {};
  if (askedAt === undefined || timeoutMinutes === undefined) return node.hold?.until;
  return askedAt + Math.ceil(timeoutMinutes * 60_000);
}

function takeDefaultIfDue(draft: Draft, node: Node, question: Question): void {
  const due = dueAt(node);
  if (due !== undefined && due <= draft.now) finishQuestion(draft, node, question.default ?? "", "default");
}

function passQuestion(draft: Draft, node: Node, holder: NodeId | undefined): void {
  const route = holder === undefined ? { askedAt: draft.now } : { helpAfter: draft.header.lastNode };
  draft.update(node.id, { question: { options: [], ...node.question, ...route, holder } });
  if (holder !== undefined) draft.notify(holder, { text: questionNote(draft, node) });
}

export function heldQuestions(tree: Tree): Node[] {
  return tree.questions().filter((node) => node.question?.holder !== undefined && !isFinished(node));
}

/** Moves one question up from an ancestor that has stopped without answering it. */
function escalate(draft: Draft): boolean {
  const held = heldQuestions(draft);
  for (const asked of held) {
    const holder = draft.node(asked.question?.holder ?? ROOT);
    if (asked.state === "paused" || holder.state !== "waiting" || holder.hold) continue;
    // Help may wait on newer questions only, so that questions can never wait on each other in a ring.
    const older = new Set(held.filter((other) => other.id <= asked.id).map((other) => other.id));
    const isHelp = (child: Node): boolean =>
      child.id > (asked.question?.helpAfter ?? 0) && !isFinished(child) && !reaches(draft, child.id, older);
    if (draft.someChild(holder.id, isHelp)) continue;
    passQuestion(draft, asked, holder.parent);
    return true;
  }
  return false;
}
