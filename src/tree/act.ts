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
const RESULTS_CHARS = 400_000;
const VOIDED: Output = {
  text: "Not applied, because another call in this reply was refused. Send it again along with the fix.",
  isError: true,
};
const COMPLETED_TWICE: Output = { text: "Call complete once in a reply.", isError: true };

type Outputs = Map<Action, Output>;

/** Carries out a saved reply. Its changes to the tree happen together, or not at all if any call is refused. */
export function act(draft: Draft, command: Act): void {
  const id = command.node;
  if (draft.attempt(id).handingOver) {
    startOver(draft, id, command.text);
  } else if (command.calls.length === 0) {
    const { text, isError } = orRefusal(() => endPhase(draft, command, command.text));
    if (isError) draft.notify(id, { text });
  } else {
    runCalls(draft, command);
  }
  draft.updateAttempt(id, { replyId: undefined, interrupted: undefined, effects: undefined });
}

function orRefusal(work: () => string): Output {
  try {
    return { text: work() };
  } catch (error) {
    if (error instanceof Refusal) return { text: error.message, isError: true };
    throw error;
  }
}

function runCalls(draft: Draft, command: Act): void {
  const { node: id, calls } = command;
  const actions = calls.flatMap((call) => ("action" in call ? call.action : []));
  const outside = outputsOf(calls);
  const firstChild = draft.header.lastNode + 1;
  const observe = (): Outputs => {
    keepOutputs(draft, id, calls);
    return new Map(actions.filter(isRead).map((action) => [action, orRefusal(() => read(draft, id, action))]));
  };

  const reads = observe();
  const changes = change(draft, id, actions);
  const anyRefused = (): boolean => [...outside, ...reads.values(), ...changes.values()].some(({ isError }) => isError);
  for (const [at, action] of actions.filter((each) => each.tool === "complete").entries()) {
    if (anyRefused()) break;
    changes.set(action, at === 0 ? orRefusal(() => endPhase(draft, command, action.result)) : COMPLETED_TWICE);
  }
  if (anyRefused()) {
    draft.discard();
    observe();
    for (const [action, { isError }] of changes) if (!isError) changes.delete(action);
  }

  const outputs = calls.map((call) =>
    "output" in call ? call.output : (reads.get(call.action) ?? changes.get(call.action) ?? VOIDED),
  );
  const isTooMuch = outputs.reduce((chars, { text }) => chars + text.length, 0) > RESULTS_CHARS;
  const shareChars = isTooMuch ? Math.ceil(RESULTS_CHARS / outputs.length) : Infinity;
  const results = outputs.map(({ text, isError }, at): ToolResult => {
    const shown = text.length > shareChars ? `${cut(text, shareChars)}\n[Cut. Ask for less in one reply.]` : text;
    return { callId: calls[at]?.id ?? "", text: shown, isError };
  });
  draft.append(id, { kind: "results", results });
  for (let child = firstChild; child <= draft.header.lastNode; child++)
    handDown(draft, draft.node(id), draft.node(child));
}

/** Children come first, so that the other calls can name them. */
function change(draft: Draft, id: NodeId, actions: Action[]): Outputs {
  const requests = actions.filter(isChild);
  const firstChild = draft.header.lastNode + 1;
  const create = planner(draft, draft.node(id), requests);
  const outputs: Outputs = new Map(requests.map((request) => [request, orRefusal(() => `Created ${create().name}.`)]));

  const children = Array.from({ length: draft.header.lastNode - firstChild + 1 }, (_, at) => firstChild + at);
  const ring = findCycle(draft, children)?.map((each) => draft.node(each).name);
  if (ring) {
    const text = `These would wait for each other for ever: ${ring.join(" → ")}. A parent waits for its children. Remove a dependency.`;
    for (const request of requests) if (!outputs.get(request)?.isError) outputs.set(request, { text, isError: true });
  }
  for (const action of actions) {
    if ("node" in action && !isRead(action))
      outputs.set(
        action,
        orRefusal(() => control(draft, draft.node(id), action)),
      );
  }
  return outputs;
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

/** The node's files as the last of these calls to change them left them. */
export function headAfter(calls: Act["calls"]): string | undefined {
  return outputsOf(calls).findLast(({ head }) => head !== undefined)?.head;
}

function outputsOf(calls: Act["calls"]): Output[] {
  return calls.flatMap((call) => ("output" in call ? call.output : []));
}

/** Work outside the tree has happened, whatever becomes of the rest of the reply. */
function keepOutputs(draft: Draft, id: NodeId, calls: Act["calls"]): void {
  const outputs = outputsOf(calls);
  const { files, sources = [], checks = [] } = draft.attempt(id);
  const head = headAfter(calls);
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
  const conversation = sharesConversation ? { spans: spansOf(parent), size, saw, taken: files?.taken } : {};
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
