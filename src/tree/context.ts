import { Refusal } from "./draft.ts";
import { RESULT_SHAPES } from "./results.ts";
import { isCordsOwn, isFinished, type Tree } from "./tree.ts";
import { type Entry, type Node, ROOT } from "./types.ts";
import { cut, outline, titleOf } from "./view.ts";

const RESULT_CHARS = 16_000;
const PREVIEW_CHARS = 120;

/** The first input of a conversation, which starts again after a hand-over. */
function needsBrief(node: Node): boolean {
  return node.attempt?.length === node.attempt?.from;
}

/** Finished children whose outcome the node has not been given. */
export function unreported(tree: Tree, node: Node): Node[] {
  return tree.children(node.id).filter((child) => isFinished(child) && !child.reported && !isCordsOwn(child));
}

/** The nodes whose outcomes go into the node's next input. Work finished below a lost child comes with it. */
export function arriving(tree: Tree, node: Node): Node[] {
  const withSalvage = (child: Node): Node[] =>
    child.state === "complete" ? [child] : [child, ...tree.children(child.id).flatMap(salvage)];
  const salvage = (below: Node): Node[] => withSalvage(below).filter(({ state }) => state === "complete");
  const given = needsBrief(node) ? (node.attempt?.given ?? []).map((id) => tree.node(id)) : [];
  return [...given, ...unreported(tree, node).flatMap(withSalvage)];
}

/** Changes whenever any of these nodes is redone. */
export function stampOf(nodes: Node[]): string {
  return nodes.map((node) => `${node.id}.${node.attempts}.${node.attempt?.length}`).join();
}

/** What to append before the node's next call, with goals and outcomes cut to share `roomChars`. */
export function nextInput(tree: Tree, node: Node, roomChars: number, extra: string[]): Entry | undefined {
  const outcomes = arriving(tree, node);
  const shareChars = Math.min(RESULT_CHARS, Math.floor(roomChars / Math.max(1, outcomes.length)));
  const notes = node.inbox.slice(node.attempt?.notesRead);
  const text = [
    ...(needsBrief(node) ? brief(tree, node, roomChars) : []),
    ...outcomes.map((other) => outcomeOf(other, shareChars)),
    ...notes.map((note) => note.text),
    ...extra,
  ]
    .filter(Boolean)
    .join("\n\n");
  // A fork has seen the root's images in its parent's conversation.
  const fromGoal = needsBrief(node) && node.attempt?.inherited.length === 0 ? [tree.root] : [];
  const attachments = [...fromGoal, ...outcomes, ...notes].flatMap((source) => source.attachments ?? []);
  return text ? { kind: "input", text, attachments } : undefined;
}

function brief(tree: Tree, node: Node, roomChars: number): string[] {
  const above = tree
    .ancestors(node.id)
    .map((other) => `<goal node="${other.name}">\n${excerpt(other, other.goal, RESULT_CHARS)}\n</goal>`);
  const shape = `${RESULT_SHAPES[node.returns]}${node.schema ? `, matching ${JSON.stringify(node.schema)}` : ""}`;
  return [
    node.attempt?.inherited.length
      ? "You are now a fork. The conversation above was your parent's; do only your part."
      : "",
    above.length > 0 ? `Your work serves these goals, from the root down:\n${above.join("\n")}` : "",
    `Your node: ${node.name}\nYour goal: ${excerpt(node, node.goal, roomChars)}`,
    excerpt(node, node.prompt, roomChars),
    node.returns === "text" ? "" : `Your result must be ${shape}.`,
  ];
}

function excerpt(node: Node, text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return `${cut(text, maxChars)}\n[Cut at ${maxChars} characters. read_node("${node.name}") has it all.]`;
}

function outcomeText(node: Node): string {
  if (node.state !== "complete") return node.reason ?? "";
  const result = [node.result, node.attachedText].filter(Boolean).join("\n\n");
  if (node.kind !== "ask") return result;
  const byDefault =
    node.question?.answeredBy === "default" ? "\n(Nobody answered in time, so this is the default.)" : "";
  return `Question: ${node.goal}\nAnswer: ${result}${byDefault}`;
}

function outcomeOf(node: Node, maxChars: number): string {
  const text = excerpt(node, outcomeText(node), maxChars).replaceAll("</outcome>", "<\\/outcome>");
  return `<outcome node="${node.name}" state="${node.state}"${node.revised ? ' note="replaces any earlier one"' : ""}>\n${text}\n</outcome>`;
}

export function questionNote(tree: Tree, asked: Node): string {
  const options = asked.question?.options.length ? `\nOptions: ${asked.question.options.join(" | ")}` : "";
  return (
    `${tree.node(asked.parent ?? ROOT).name} asks you: ${asked.goal}${options}\n` +
    `Reply with answer({node: "${asked.name}", answer}). If you end your turn without it, the question moves up.`
  );
}

export function describeTree(tree: Tree): string {
  return outline(tree)
    .filter(({ node }) => !isCordsOwn(node))
    .map(({ node, depth }) => {
      const needs = node.blockedBy.map((id) => tree.node(id).name).join(", ");
      const outcome = (node.result ?? node.reason)?.slice(0, PREVIEW_CHARS * 2).replace(/\s+/g, " ");
      return [
        `${"  ".repeat(depth)}${node.name} [${node.state}] ${node.kind}: ${cut(titleOf(node), PREVIEW_CHARS)}`,
        needs && `blocked_by: ${needs}`,
        outcome && `outcome: ${cut(outcome, PREVIEW_CHARS)}`,
      ]
        .filter(Boolean)
        .join(" | ");
    })
    .join("\n");
}

export function describeNode(node: Node, page: number): string {
  const text = [
    `${node.name} [${node.state}] ${node.kind}`,
    `Goal: ${node.goal}`,
    node.prompt && `Prompt: ${node.prompt}`,
    isFinished(node) && `Outcome: ${outcomeText(node)}`,
  ]
    .filter(Boolean)
    .join("\n");
  const pages = Math.ceil(text.length / RESULT_CHARS);
  if (page > pages) throw new Refusal(`${node.name} has only ${pages} page(s).`);
  const edge = (at: number): number => (/[\udc00-\udfff]/.test(text[at] ?? "") ? at - 1 : at);
  const shown = text.slice(edge((page - 1) * RESULT_CHARS), edge(page * RESULT_CHARS));
  return page < pages ? `${shown}\n[Page ${page} of ${pages}. Pass page: ${page + 1} for more.]` : shown;
}
