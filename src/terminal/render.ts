import { stripVTControlCharacters } from "node:util";
import { isFinished, type Tree } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";
import { cut, formatDollars, markOf, outline, titleOf, waitingFor } from "../tree/view.ts";

const PREVIEW_CHARS = 100;

/** Text that a terminal shows and does not obey. Line breaks and tabs stay. */
export function printable(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n?/g, "\n")
    .replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** JSON leaves some controls as they are. As escapes they mean the same to a parser, and nothing to a terminal. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value, undefined, 2).replace(
    /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function oneLine(text: string, maxChars: number = PREVIEW_CHARS): string {
  return cut(
    printable(cut(text.trimStart(), 4 * maxChars))
      .replace(/\s+/g, " ")
      .trim(),
    maxChars,
  );
}

const numberOf = (node: Node): string => `#${node.id}`;

/** A node's own line, and then a line for how it ended or what it waits for. */
export function nodeLines(tree: Tree, node: Node, depth: number): string[] {
  const indent = "  ".repeat(depth);
  const mark = markOf(node);
  const cost = node.costMicros > 0 ? ` (${formatDollars(node.costMicros)})` : "";
  const heading = `${mark} ${numberOf(node)} [${node.state}] ${node.kind.toUpperCase()} ${oneLine(titleOf(node))}`;
  const detail = detailOf(tree, node);
  return [`${indent}${heading}${cost}`, ...(detail ? [`${indent}  ${detail}`] : [])];
}

function detailOf(tree: Tree, node: Node): string | undefined {
  if (node.state === "complete") {
    const answer = node.question?.answeredBy === "default" ? "default" : "answer";
    return `${node.question ? answer : "result"}: ${oneLine(node.result ?? "")}`;
  }
  if (node.state === "failed" || node.state === "cancelled") return `reason: ${oneLine(node.reason ?? "", 300)}`;
  const awaited = waitingFor(tree, node, numberOf);
  return awaited && `${node.state === "pending" ? "blocked-by" : "waiting-for"}: ${oneLine(awaited, 300)}`;
}

export function costLine({ header }: Tree): string {
  return `Spent ${formatDollars(header.spentMicros)} of ${formatDollars(header.budgetMicros)}.`;
}

/** The whole tree, its notices and its cost. */
export function renderTree(tree: Tree): string {
  const nodes = outline(tree).flatMap(({ node, depth }) => nodeLines(tree, node, depth));
  return [...nodes, ...tree.header.notices.map(printable), costLine(tree)].join("\n");
}

/** As much of the tree as fits. Finished work gives way first, and then what the rest waits for. */
export function fitTree(tree: Tree, maxLines: number): string[] {
  const all = outline(tree).map(({ node, depth }) => ({ node, lines: nodeLines(tree, node, depth) }));
  const open = all.filter(({ node }) => !isFinished(node));
  const room = Math.max(0, maxLines - 1);
  const views = [
    all.map(({ lines }) => lines),
    all.map(({ node, lines }) => (isFinished(node) ? lines.slice(0, 1) : lines)),
    open.map(({ lines }) => lines),
  ];
  const shown =
    views.find((view) => view.flat().length <= room) ?? open.slice(0, room).map(({ lines }) => lines.slice(0, 1));
  const hidden = all.length - shown.length;
  return [
    ...shown.flat(),
    hidden > 0 ? `${costLine(tree)} Not shown: ${hidden} of ${all.length} nodes.` : costLine(tree),
  ];
}

/** What `--json` prints. */
export function treeJson(tree: Tree): object {
  const { root, header } = tree;
  return {
    id: tree.id,
    state: root.state,
    answer: root.state === "complete" ? root.result : null,
    spentMicros: header.spentMicros,
    budgetMicros: header.budgetMicros,
    notices: header.notices,
    nodes: tree
      .nodes()
      .map(({ id, parent, name, kind, state, goal, blockedBy, question, result, reason, costMicros }) => {
        return {
          id,
          parent,
          name,
          kind,
          state,
          goal,
          blockedBy,
          options: question?.options,
          result,
          reason,
          costMicros,
        };
      }),
  };
}
