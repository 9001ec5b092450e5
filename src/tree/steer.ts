import { BUDGET_SUBJECT, decideBudget, setBudget } from "./budget.ts";
import type { PersonCommand } from "./commands.ts";
import { pause, requireUnfinished, resume } from "./control.ts";
import { type Draft, Refusal } from "./draft.ts";
import { deadEnd, finish, finishQuestion, releaseHolds } from "./lifecycle.ts";
import { reopen, supersede } from "./redo.ts";
import { isNo, isYes, YES } from "./results.ts";
import { isCordsOwn, isFinished } from "./tree.ts";
import { type Node, type Person, ROOT } from "./types.ts";

type Of<Type> = Extract<PersonCommand, { type: Type }>;

/** Carries out a person's command. */
export function steer(draft: Draft, command: PersonCommand): void {
  if (command.type === "budget") {
    setBudget(draft, command.micros, command.by);
    return;
  }
  const node = draft.node(command.node);
  if (node.superseded)
    throw new Refusal(`${node.name} belongs to an earlier attempt, and is no longer part of the tree.`);
  if (command.type === "answer") answer(draft, node, command);
  else if (isCordsOwn(node)) throw new Refusal(`${node.name} is a question. Answer it instead.`);
  else if (command.type === "guide") guide(draft, node, command);
  else if (command.type === "retry") retry(draft, node);
  else {
    requireUnfinished(node);
    if (command.type === "stop") finish(draft, node.id, "cancelled", command.reason);
    else if (command.type === "pause") pause(draft, node.id, "person");
    else resume(draft, node.id, "person");
  }
}

function answer(draft: Draft, node: Node, { text, by, attachments, attachedText, change }: Of<"answer">): void {
  if (!node.question) throw new Refusal(`${node.name} is not a question.`);
  const result = node.returns === "approval" && isYes(text) ? YES : text.trim();
  if (!result) throw new Refusal("The answer is empty.");
  if (node.state === "complete") {
    const final = !change || isCordsOwn(node) || result === node.result;
    if (final) throw new Refusal(`That question was already answered${answerer(node)}.`);
    reopen(draft, node.id);
  } else if (isFinished(node)) {
    throw new Refusal("That question no longer needs an answer.");
  } else if (node.startedAt === undefined) {
    throw new Refusal(`${node.name} has not been asked yet.`);
  }

  if (node.question.subject === BUDGET_SUBJECT) {
    decideBudget(draft, node, result, by);
    return;
  }
  if (node.returns === "approval" && result !== YES && !isNo(result)) {
    throw new Refusal(
      "That is not a clear yes or no, so the question is still open. Answer yes, or no and what to change.",
    );
  }
  const isChoice = result === YES || node.question.options.includes(result);
  if (!isChoice || attachments?.length || attachedText) hear(draft, by);
  draft.update(node.id, { attachments, attachedText: attachedText || undefined });
  finishQuestion(draft, node, result, by);
  if (isCordsOwn(node)) releaseHolds(draft);
}

function hear(draft: Draft, { surface }: Person): void {
  const { heard } = draft.header;
  draft.updateHeader({ heard: { ...heard, [surface]: (heard?.[surface] ?? 0) + 1 } });
}

function answerer({ question }: Node): string {
  return typeof question?.answeredBy === "object" ? ` by ${question.answeredBy.name}` : "";
}

function guide(draft: Draft, node: Node, { text, by, attachments, commit }: Of<"guide">): void {
  if (node.question) throw new Refusal(`${node.name} is for a person. Answer it instead.`);
  const followsUp = isFinished(node);
  if (followsUp && node.attempt) reopen(draft, node.id, { outdates: false });
  else if (followsUp) retry(draft, node);

  const { repository } = draft.header;
  if (commit && repository && followsUp && node.id === ROOT) {
    draft.updateHeader({ repository: { ...repository, commit } });
    // Every snapshot so far lies on the old commit, and what the root kept of them is in the new one.
    for (const { id, attempt, origin } of draft.nodes()) {
      draft.update(id, {
        attempt: attempt && { ...attempt, files: undefined },
        origin: origin && { ...origin, head: undefined, taken: undefined },
      });
    }
  }
  hear(draft, by);
  const heading = followsUp ? "Follow-up" : "Guidance";
  draft.notify(node.id, { text: `${heading} from ${by.name}:\n${text}`, attachments, lasting: true });
}

/** On the root, retrying means the parts that failed, if there are any, and otherwise everything. */
function retry(draft: Draft, node: Node): void {
  const failed =
    node.id === ROOT && !deadEnd(node) ? draft.descendants(ROOT).filter(({ state }) => state === "failed") : [];
  if (failed.length > 0) {
    for (const { id } of failed) if (!draft.node(id).superseded) supersede(draft, id);
    return;
  }
  if (node.id === ROOT && !isFinished(node)) throw new Refusal("Nothing has failed, so there is nothing to retry.");
  const lost = node.blockedBy.map((id) => draft.node(id)).find(deadEnd);
  if (lost) throw new Refusal(`${deadEnd(lost)}, and ${node.name} needs it. Retry ${lost.name} instead.`);
  supersede(draft, node.id);
}
