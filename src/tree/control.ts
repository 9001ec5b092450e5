import type { Control } from "./commands.ts";
import { type Draft, Refusal } from "./draft.ts";
import { finish, finishQuestion } from "./lifecycle.ts";
import { nodeNamed } from "./plan.ts";
import { isCordsOwn, isFinished, type Tree } from "./tree.ts";
import { type Node, type NodeId, ROOT } from "./types.ts";

type Actor = NonNullable<Node["pausedBy"]>;

export function requireUnfinished(node: Node): void {
  if (isFinished(node)) throw new Refusal(`${node.name} is already ${node.state}.`);
}

function unfinishedSubtree(tree: Tree, id: NodeId): Node[] {
  return [tree.node(id), ...tree.descendants(id)].filter((node) => !isFinished(node) && !isCordsOwn(node));
}

export function pause(draft: Draft, id: NodeId, by: Actor): void {
  for (const node of unfinishedSubtree(draft, id)) {
    if (node.pausedBy !== "person") draft.update(node.id, { state: "paused", pausedBy: by });
  }
}

/** A person's resume also cuts short any wait for the model's provider. */
export function resume(draft: Draft, id: NodeId, by: Actor): void {
  const mayLift = (node: Node): boolean =>
    by === "person" ? node.state === "paused" || node.hold?.until !== undefined : typeof node.pausedBy === "number";
  const stopped = unfinishedSubtree(draft, id).filter(mayLift);
  const { name, pausedBy } = draft.node(id);
  if (by !== "person" && pausedBy === "person")
    throw new Refusal(`A person paused ${name}, and only a person can resume it.`);
  if (stopped.length === 0) throw new Refusal(`${id === ROOT ? "The tree" : name} is not paused.`);
  for (const node of stopped) {
    const state = node.startedAt === undefined ? "pending" : "waiting";
    draft.update(node.id, { state, pausedBy: undefined, hold: undefined });
  }
}

/** An agent's action on one of its descendants. Returns the call's result. */
export function control(draft: Draft, agent: Node, action: Control): string {
  const node = nodeNamed(draft, action.node);
  if (!draft.isBelow(node.id, agent.id)) {
    throw new Refusal(
      `${node.name} is not one of your descendants. If this matters, raise it with ask({target: "parent"}).`,
    );
  }
  requireUnfinished(node);
  switch (action.tool) {
    case "stop":
      finish(draft, node.id, "cancelled", `Stopped by ${agent.name}.`);
      return `Stopped ${node.name}.`;
    case "pause":
      pause(draft, node.id, agent.id);
      return `Paused ${node.name}.`;
    case "resume":
      resume(draft, node.id, agent.id);
      return `Resumed ${node.name}.`;
    case "modify":
      if (draft.setup.approvePlan && agent.id === ROOT) {
        throw new Refusal("A person approves your plans here, so they cannot be rewritten. Stop it and plan again.");
      }
      modify(draft, node, action);
      return `Modified ${node.name}.`;
    case "answer":
      if (node.question?.holder !== agent.id) throw new Refusal(`${node.name} is not a question that was put to you.`);
      finishQuestion(draft, node, action.answer, "agent");
      return `Answered ${node.name}.`;
  }
}

function modify(draft: Draft, node: Node, change: { goal?: string; prompt?: string }): void {
  if (change.goal === undefined && change.prompt === undefined)
    throw new Refusal("Give a new goal, a new prompt, or both.");
  // A reply already on its way would be taken as the answer to different words.
  if (node.question && node.startedAt !== undefined)
    throw new Refusal(`${node.name} has been asked. Stop it and ask again.`);
  const { goal, prompt } = draft.update(node.id, {
    goal: change.goal ?? node.goal,
    prompt: change.prompt ?? node.prompt,
  });
  if (node.attempt?.length) draft.notify(node.id, { text: `Your task has changed.\nYour goal: ${goal}\n${prompt}` });
}
