import { isFinished } from "../tree/tree.ts";
import { type Node, ROOT, type State } from "../tree/types.ts";
import { formatDollars, markOf, openQuestions, outline, titleOf, waitingFor } from "../tree/view.ts";
import { safeLine } from "./safe-markdown.ts";
import { issueOf, type View } from "./view.ts";
import { codeName } from "./wording.ts";

const MAX_LIST_CHARS = 45_000;
const MAX_GRAPH_NODES = 60;

const HEADLINES: Record<State, string> = {
  pending: "Cord is working on this",
  active: "Cord is working on this",
  waiting: "Cord is working on this",
  paused: "Cord is paused",
  complete: "Cord has finished",
  failed: "Cord could not finish",
  cancelled: "Cord has stopped",
};

export function statusComment(view: View): string {
  const { tree } = view;
  const hint = isFinished(tree.root)
    ? "Follow up with `/cord` and your request."
    : "Steer with `/cord pause`, `/cord stop`, or `/cord` and your guidance.";
  const notices = tree.header.notices.map((notice) => `> ${safeLine(notice, 400)}`);
  return [checklist(view), ...notices, graph(view), `<sub>${hint} \`/cord help\` lists the rest.</sub>`]
    .filter(Boolean)
    .join("\n\n");
}

/** The headline with the cost, and the tree as a nested list. */
export function checklist(view: View): string {
  const { root, header } = view.tree;
  const isOnPeople =
    root.state !== "paused" &&
    openQuestions(view.tree).length > 0 &&
    !view.tree.nodes().some(({ state }) => state === "active");
  const headline = isOnPeople ? "Cord is waiting for an answer" : HEADLINES[root.state];
  const rows = outline(view.tree);
  let list = "";
  for (const [index, { node, depth }] of rows.entries()) {
    if (list.length > MAX_LIST_CHARS) {
      list += `\n- and ${rows.length - index} more`;
      break;
    }
    list += `\n${"  ".repeat(depth)}- [${node.state === "complete" ? "x" : " "}] ${item(view, node)}`;
  }
  return `**${headline}** · ${formatDollars(header.spentMicros)} of ${formatDollars(header.budgetMicros)} spent\n${list}`;
}

function item(view: View, node: Node): string {
  const title = `${node.kind === "ask" ? "Question: " : ""}${safeLine(titleOf(node), 120)}`;
  const number = issueOf(view, node.id)?.number;
  // A link, because in a list GitHub would expand a bare number into the title again.
  const link = number ? ` [#${number}](${view.home.url.replace(/\d+$/, String(number))})` : "";
  const reference = node.id === ROOT ? "" : ` · ${codeName(node)}${link}`;
  const note = noteOn(view, node);
  return `${node.state === "cancelled" ? `~~${title}~~` : title}${reference}${note ? ` · ${note}` : ""}`;
}

function noteOn({ tree, named }: View, node: Node): string | undefined {
  if (node.state === "active") return "working";
  if (node.state === "failed") return `**failed**: ${safeLine(node.reason ?? "", 200)}`;
  if (node.state === "cancelled") return safeLine(node.reason ?? "Stopped.", 200);
  if (node.state === "complete") return node.kind === "ask" ? `**${safeLine(node.result ?? "", 80)}**` : undefined;
  // An agent's choice of person is shown only where it was honoured.
  const shown = { ...node, question: node.question && { ...node.question, to: named.get(node.id) } };
  const awaited = waitingFor(tree, shown, ({ name }) => name);
  return awaited && `waiting for ${safeLine(awaited, 200)}`;
}

/** Solid lines lead to subtasks, and dotted arrows to what a task unblocks. */
function graph({ tree }: View): string | undefined {
  const nodes = tree.nodes();
  if (nodes.length < 2 || nodes.length > MAX_GRAPH_NODES) return undefined;
  const lines = nodes.flatMap(({ id, name, parent, blockedBy }) => [
    `n${id}["${markOf(tree.node(id))} ${name.replace(/[^\p{L}\p{M}\p{N}_-]/gu, " ")}"]`,
    ...(parent === undefined ? [] : [`n${parent} --- n${id}`]),
    ...blockedBy.filter((other) => !tree.node(other).superseded).map((other) => `n${other} -.-> n${id}`),
  ]);
  return `<details><summary>Graph</summary>\n\n\`\`\`mermaid\nflowchart LR\n${lines.join("\n")}\n\`\`\`\n\n</details>`;
}
