import type { Ask, Delegate } from "./commands.ts";
import { type Draft, type NewNode, Refusal } from "./draft.ts";
import { deadEnd } from "./lifecycle.ts";
import { compileSchema, isYes, NO, YES } from "./results.ts";
import { isCordsOwn, nameKey, type Tree } from "./tree.ts";
import { type Node, type NodeId, ROOT } from "./types.ts";
import { titleOf } from "./view.ts";

const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]{0,47}$/u;

export function nodeNamed(tree: Tree, name: string): Node {
  const node = tree.named(name);
  if (!node || isCordsOwn(node)) throw new Refusal(`No node is named "${name}". read_tree lists the names.`);
  return node;
}

/**
 * Prepares one reply's children. Their names are all known before any is created, so they may depend on each other
 * in any order. Each call of the returned function creates the next.
 */
export function planner(draft: Draft, parent: Node, requests: (Delegate | Ask)[]): () => Node {
  const chosen = new Set(requests.flatMap(({ name }) => (name === undefined ? [] : [nameKey(name)])));
  const workers = requests.filter((request): request is Delegate => request.tool !== "ask");
  const gated = draft.setup.approvePlan && parent.id === ROOT && workers.length > 0;
  const gate = gated ? [askToApprove(draft, workers, chosen).id] : [];
  const firstId = draft.header.lastNode + 1;
  const ids = new Map(requests.map(({ name }, at) => [nameKey(name ?? ""), firstId + at]));
  ids.delete("");

  const dependency = (name: string, self: NodeId): NodeId => {
    const planned = draft.named(name)?.id ?? ids.get(nameKey(name));
    if (planned === self) throw new Refusal("A node cannot be blocked by itself.");
    if (planned !== undefined && planned >= firstId) return planned;
    const node = nodeNamed(draft, name);
    if (node.id === parent.id || draft.isBelow(parent.id, node.id)) {
      throw new Refusal(`${node.name} waits for this child, so it cannot also block it. Leave it out of blocked_by.`);
    }
    if (deadEnd(node)) throw new Refusal(`${deadEnd(node)}, so nothing can wait for it. Plan without it.`);
    return node.id;
  };

  return () => {
    const id = draft.header.lastNode + 1;
    const request = requests[id - firstId] as Delegate | Ask;
    // A refused child still takes its number, so that the ones after it are checked under theirs.
    try {
      checkRoom(draft, parent);
      const name =
        request.name?.trim() ?? unusedName(draft, `${request.tool === "ask" ? "ask" : "task"}-${id}`, chosen);
      if (!NAME.test(name)) throw new Refusal("A name is up to 48 letters, digits, hyphens and underscores.");
      if (draft.named(name)) throw new Refusal(`The name "${name}" is taken. Choose another.`);
      const needs = (request.blocked_by ?? []).map((other) => dependency(other, id));
      const blockedBy = [...new Set([...needs, ...(request.tool === "ask" ? [] : gate)])];
      return draft.create({
        ...(request.tool === "ask" ? asking(request) : working(request)),
        name,
        parent: parent.id,
        blockedBy,
      });
    } catch (error) {
      draft.create({ kind: "spawn", name: "", goal: "", parent: parent.id });
      throw error;
    }
  };
}

function unusedName(draft: Draft, stem: string, chosen: ReadonlySet<string>): string {
  const name = draft.freeName(stem);
  return chosen.has(name) ? unusedName(draft, `${name}-2`, chosen) : name;
}

function checkRoom(draft: Draft, parent: Node): void {
  const { maxNodes, maxDepth } = draft.setup;
  if (draft.header.wrappingUp) throw new Refusal("The budget is spent. Complete now with what you have.");
  if (draft.header.nodeCount >= maxNodes) {
    throw new Refusal(`A tree may have ${maxNodes} nodes, and this would be one more. Do this work yourself.`);
  }
  if (draft.ancestors(parent.id).length >= maxDepth) {
    throw new Refusal(`You are ${maxDepth} levels down, which is the limit. Do this work yourself.`);
  }
}

function working(request: Delegate): Omit<NewNode, "name"> {
  const { tool, goal, prompt, schema, model = "standard", assignee } = request;
  const described = schema && (schema.type === "array" ? "list" : "structured");
  const returns = request.returns ?? described ?? "text";
  if (described && returns !== described) {
    throw new Refusal('A schema describes the whole result: an array for returns: "list", or else "structured".');
  }
  if (schema) compileSchema(schema);
  if (assignee && returns !== "text") throw new Refusal("A person's result is always text. Leave out returns.");
  const question = assignee ? { options: [], to: assignee } : undefined;
  return { kind: tool, goal, prompt, returns, schema, tier: model, question };
}

function asking(request: Ask): Omit<NewNode, "name"> {
  const { question: goal, returns = "text", to, timeout_minutes: timeoutMinutes } = request;
  const approval = returns === "approval";
  const toParent = request.target === "parent" || undefined;
  const fallback = request.default ?? (approval && timeoutMinutes !== undefined ? NO : undefined);
  if (approval && isYes(fallback ?? "")) throw new Refusal("An approval cannot default to yes. Leave out default.");
  if (toParent && (approval || to))
    throw new Refusal('Only a person can take this question. Leave out target: "parent".');
  if ((fallback === undefined) !== (timeoutMinutes === undefined)) {
    throw new Refusal("Give both default and timeout_minutes, or neither.");
  }
  const options = approval ? [YES, NO] : [...new Set(request.options)];
  return { kind: "ask", goal, returns, question: { options, to, toParent, default: fallback, timeoutMinutes } };
}

function askToApprove(draft: Draft, workers: Delegate[], chosen: ReadonlySet<string>): Node {
  const steps = workers.map((worker) => `- ${titleOf(worker)}`).join("\n");
  return draft.create({
    ...asking({ tool: "ask", question: `Run this plan?\n\n${steps}`, returns: "approval" }),
    name: unusedName(draft, "plan", chosen),
    parent: ROOT,
  });
}
