import type { Act, Action, Ask, Delegate, Read } from "./commands.ts";
import { describeNode, describeTree } from "./context.ts";
import { control } from "./control.ts";
import { spansOf, startOver } from "./conversation.ts";
import { type Draft, Refusal } from "./draft.ts";
import { findCycle } from "./graph.ts";
import { finish, hasUnreadNotes } from "./lifecycle.ts";
import { nodeNamed, planner } from "./plan.ts";
import { checkedResult } from "./results.ts";
import { isCordsOwn } from "./tree.ts";
import type { Node, NodeId, Output, ToolResult } from "./types.ts";
import { cut } from "./view.ts";

const MAX_KEPT = 20;
const VOIDED = "Not applied, because another call in this reply was refused. Send it again along with the fix.";

/** Carries out a saved reply. Its changes to the tree happen together, or not at all if any call is refused. */
export function act(draft: Draft, command: Act): void {
  const id = command.node;
  if (draft.attempt(id).handingOver) {
    startOver(draft, id, command.text);
  } else if (command.calls.length === 0) {
    const { text, isError } = attempt(() => endPhase(draft, command, command.text));
    if (isError) draft.notify(id, { text });
  } else {
    runCalls(draft, command);
  }
  draft.updateAttempt(id, { replyId: undefined, effects: undefined });
}

function attempt(work: () => string): Output {
  try {
    return { text: work() };
  } catch (error) {
    if (error instanceof Refusal) return { text: error.message, isError: true };
    throw error;
  }
}

function runCalls(draft: Draft, command: Act): void {
  const { node: id, calls } = command;
  const firstChild = draft.header.lastNode + 1;
  const outputs = new Map<number, Output>();
  const actions: { at: number; action: Action }[] = [];
  for (const [at, call] of calls.entries()) {
    if ("output" in call) outputs.set(at, call.output);
    else actions.push({ at, action: call.action });
  }
  const outside = [...outputs.values()];
  const refused = (): boolean => [...outputs.values()].some((output) => output.isError);
  const run = (work: (action: Action) => string | undefined): void => {
    for (const { at, action } of actions) {
      const output = outputs.has(at) ? undefined : attempt(() => work(action) ?? "");
      if (output?.text) outputs.set(at, output);
    }
  };
  const runReads = (): void => run((action) => (isRead(action) ? read(draft, id, action) : undefined));

  keepOutputs(draft, id, outside);
  runReads();
  const create = planner(draft, draft.node(id), actions.map(({ action }) => action).filter(isChild));
  run((action) => (isChild(action) ? `Created ${create().name}.` : undefined));
  const children = Array.from({ length: draft.header.lastNode - firstChild + 1 }, (_, at) => firstChild + at);
  const cycle = refused() ? undefined : findCycle(draft, children);
  if (cycle) {
    const text = `These would wait for each other for ever: ${cycle.map((each) => draft.node(each).name).join(" → ")}. A parent waits for its children. Remove a dependency.`;
    for (const { at } of actions.filter(({ action }) => isChild(action))) outputs.set(at, { text, isError: true });
  }
  run((action) => ("node" in action && !isRead(action) ? control(draft, draft.node(id), action) : undefined));
  let completed = false;
  run((action) => {
    if (action.tool !== "complete" || refused()) return undefined;
    if (completed) throw new Refusal("Call complete once in a reply.");
    completed = true;
    return endPhase(draft, command, action.result);
  });

  const voided = refused();
  if (voided) {
    draft.discard();
    keepOutputs(draft, id, outside);
    for (const { at, action } of actions) if (isRead(action) || !outputs.get(at)?.isError) outputs.delete(at);
    runReads();
  }
  const results = calls.map((call, at): ToolResult => {
    const { text, isError } = outputs.get(at) ?? { text: VOIDED, isError: true };
    return { callId: call.id, text, isError };
  });
  draft.append(id, { kind: "results", results });
  if (!voided) for (const child of children) handDown(draft, draft.node(id), draft.node(child));
}

function isChild(action: Action): action is Delegate | Ask {
  return action.tool === "spawn" || action.tool === "fork" || action.tool === "ask";
}

function isRead(action: Action): action is Read {
  return action.tool === "read_tree" || action.tool === "read_node";
}

function read(draft: Draft, id: NodeId, action: Read): string {
  if (action.tool === "read_tree") {
    draft.see(
      id,
      draft.nodes().filter((node) => !isCordsOwn(node)),
    );
    return describeTree(draft);
  }
  const node = nodeNamed(draft, action.node);
  draft.see(id, [node]);
  return describeNode(node, action.page ?? 1);
}

/** Work outside the tree has happened, whatever becomes of the rest of the reply. */
function keepOutputs(draft: Draft, id: NodeId, outputs: Output[]): void {
  const { files, sources = [], checks = [] } = draft.attempt(id);
  const head = outputs.findLast((output) => output.head !== undefined)?.head;
  const found = outputs.flatMap((output) => output.sources ?? []);
  const ran = outputs.flatMap(({ check }) => (check ? { ...check, command: cut(check.command, 200) } : []));
  const latest = new Map([...checks, ...ran].map((check) => [check.command, check]));
  if (ran.length > 0) draft.updateAttempt(id, { checks: [...latest.values()].slice(-MAX_KEPT) });
  if (head !== undefined) draft.updateAttempt(id, { files: { ...files, head } });
  if (found.length > 0) draft.updateAttempt(id, { sources: [...new Set([...sources, ...found])].slice(-MAX_KEPT) });
}

function handDown(draft: Draft, parent: Node, child: Node): void {
  const { files, size, saw } = draft.attempt(parent.id);
  const sharesConversation = child.kind === "fork" && !(draft.setup.externalRoot && parent.parent === undefined);
  const conversation = sharesConversation ? { spans: spansOf(parent), size, saw } : {};
  if (!child.question) draft.update(child.id, { origin: { head: files?.head, ...conversation } });
}

function endPhase(draft: Draft, { node: id, objection }: Act, result: unknown): string {
  const node = draft.node(id);
  if (objection) throw new Refusal(objection);
  if (hasUnreadNotes(node)) return "Not finished yet: something new has arrived for you. Read it, then complete again.";
  if (!draft.someChild(id, (child) => !child.reported)) {
    finish(draft, id, "complete", checkedResult(node, result));
    return "Complete.";
  }
  const paused = draft.descendants(id).find((below) => below.pausedBy === id);
  if (paused) throw new Refusal(`You left ${paused.name} paused, so it would never finish. Resume or stop it first.`);
  draft.updateAttempt(id, { resting: true });
  return "Waiting for your children. You will be woken with their outcomes.";
}
