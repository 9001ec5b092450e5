import { act } from "./act.ts";
import { reserveExtra } from "./budget.ts";
import { begin, ended, replied } from "./calls.ts";
import type { AgentCommand, Command, Start } from "./commands.ts";
import { nextInput } from "./context.ts";
import { deliver } from "./conversation.ts";
import { Draft, type Facts, Refusal } from "./draft.ts";
import { finish, settle } from "./lifecycle.ts";
import { NO, YES } from "./results.ts";
import { steer } from "./steer.ts";
import { isFinished, Tree } from "./tree.ts";
import { type Header, type Node, ROOT, type SavedEntry } from "./types.ts";

export const MAX_GOAL_CHARS = 100_000;
const MAX_NOTICES = 20;
const COLLECT_CHARS = 80_000;

export interface Changes {
  header: Header;
  nodes: Node[];
  entries: SavedEntry[];
  spend: Draft["spend"];
}

export type Decision =
  | { status: "done"; changes: Changes }
  | { status: "refused"; reason: string }
  /** It came from a point that the node has moved past. */
  | { status: "stale" };

/** The tree that a start command is decided against. */
export function emptyTree(id: string, { setup, repository, notices = [] }: Start, now: number): Tree {
  const money = { budgetMicros: setup.budgetMicros, spentMicros: 0, reservedMicros: 0, wrapUpMicros: 0 };
  return new Tree(setup, { id, createdAt: now, repository, notices, lastNode: 0, nodeCount: 0, ...money });
}

/** The one way that a tree changes. Pure: it returns the changes and leaves `tree` as it was. */
export function decide(tree: Tree, command: Command | Start, facts: Facts): Decision {
  const draft = new Draft(tree, facts);
  try {
    if (!apply(draft, command)) return { status: "stale" };
  } catch (error) {
    if (error instanceof Refusal) return { status: "refused", reason: error.message };
    throw error;
  }
  settle(draft);
  const { header, entries, spend } = draft;
  return { status: "done", changes: { header, nodes: draft.changed(), entries, spend } };
}

function apply(draft: Draft, command: Command | Start): boolean {
  if ("attempt" in command) return applyTurn(draft, command);
  switch (command.type) {
    case "start":
      start(draft, command);
      break;
    case "timer":
      draft.touched.add(command.node);
      break;
    case "fail":
      if (!isFinished(draft.node(command.node))) finish(draft, command.node, "failed", command.reason);
      break;
    case "notice":
      draft.updateHeader({ notices: [...new Set([...draft.header.notices, command.text])].slice(-MAX_NOTICES) });
      break;
    default:
      steer(draft, command);
  }
  return true;
}

function start(draft: Draft, { goal, context = "", attachments }: Start): void {
  if (!goal.trim()) throw new Refusal("The goal is empty. Say what you want done.");
  if (goal.length > MAX_GOAL_CHARS) {
    throw new Refusal(`The goal has ${goal.length} characters, and the limit is ${MAX_GOAL_CHARS}. Shorten it.`);
  }
  draft.create({ kind: "goal", name: "root", goal: goal.trim(), prompt: context, attachments });
}

function applyTurn(draft: Draft, command: AgentCommand): boolean {
  const node = draft.node(command.node);
  // A paid call is charged whatever has become of its node.
  if (command.type === "replied" || command.type === "ended") {
    const call = node.calls.find(({ id }) => id === command.callId);
    if (call && command.type === "replied") replied(draft, command, call);
    if (call && command.type === "ended") ended(draft, command, call);
    return call !== undefined;
  }

  const { attempt } = node;
  if (node.attempts !== command.attempt || attempt?.length !== command.length) return false;
  if (command.type === "effect" && command.output) {
    draft.updateAttempt(node.id, { effects: { ...attempt.effects, [command.callId]: command.output } });
    return true;
  }
  const external = draft.setup.externalRoot && node.id === ROOT;
  const inStep = attempt.replyId === command.replyId;
  if (external ? isFinished(node) || node.state === "paused" : node.state !== "active" || !inStep) return false;

  switch (command.type) {
    case "begin":
      if (node.calls.length > 0) return false;
      begin(draft, command);
      break;
    case "act":
      act(draft, command);
      break;
    case "effect":
      draft.updateAttempt(node.id, { effects: { ...attempt.effects, [command.callId]: null } });
      break;
    case "reserve":
      reserveExtra(draft, node.id, { id: command.callId, reservedMicros: command.micros });
      break;
    case "seek-approval":
      seekApproval(draft, node, command);
      break;
    case "collect": {
      const input = nextInput(draft, node, COLLECT_CHARS, []);
      if (input) deliver(draft, node.id, input);
    }
  }
  return true;
}

/** The question, open or answered, that Cord has put to people about this subject. */
export function approvalOf(tree: Tree, subject: string): Node | undefined {
  return tree.questions().find((node) => node.question?.subject === subject && node.state !== "cancelled");
}

function seekApproval(draft: Draft, node: Node, { subject, question }: { subject: string; question: string }): void {
  const asked =
    approvalOf(draft, subject) ??
    draft.create({
      kind: "ask",
      name: draft.freeName("approval"),
      parent: ROOT,
      goal: question,
      returns: "approval",
      question: { subject, options: [YES, NO] },
    });
  if (!isFinished(asked)) draft.update(node.id, { hold: { reason: "a person's approval" } });
}
