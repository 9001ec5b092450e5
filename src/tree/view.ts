import { dependenciesOf, isCordsOwn, isFinished, type Tree } from "./tree.ts";
import type { Node, State } from "./types.ts";

const MARKS: Record<State, string> = {
  pending: "○",
  active: "●",
  waiting: "●",
  paused: "‖",
  complete: "✓",
  failed: "✗",
  cancelled: "⊘",
};

export function toMicros(dollars: number): number {
  return Math.round(dollars * 1e6);
}

export function formatDollars(micros: number): string {
  return micros > 0 && micros < 5_000 ? "<$0.01" : `$${(micros / 1e6).toFixed(2)}`;
}

export function formatTime(at: number): string {
  return `${new Date(at).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

/** At most `maxChars`, ending in an ellipsis if anything was cut, and never in half a character. */
export function cut(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return `${text.slice(0, Math.max(0, maxChars - 1)).replace(/[\ud800-\udbff]$/, "")}…`;
}

export function titleOf(node: { goal: string }): string {
  return (node.goal.trimStart().split("\n", 1)[0] ?? "").trim();
}

export function markOf(node: Node): string {
  return node.question && node.state === "waiting" ? "?" : MARKS[node.state];
}

/** The tree in reading order. */
export function outline(tree: Tree, node: Node = tree.root, depth: number = 0): { node: Node; depth: number }[] {
  return [{ node, depth }, ...tree.children(node.id).flatMap((child) => outline(tree, child, depth + 1))];
}

/** Questions and assigned tasks that a person can answer now. */
export function openQuestions(tree: Tree): Node[] {
  return tree.questions().filter((node) => node.question?.askedAt !== undefined && !isFinished(node));
}

/** What an unfinished node waits for, to follow "waiting for". `label` names another node as the surface does. */
export function waitingFor(tree: Tree, node: Node, label: (node: Node) => string): string | undefined {
  if (isFinished(node) || node.state === "active") return undefined;
  if (node.state === "paused") return node.pausedBy === "person" ? "a person to resume it" : "its parent to resume it";
  if (node.hold) return node.hold.reason;
  if (node.question?.holder !== undefined) return `an answer from ${label(tree.node(node.question.holder))}`;
  if (node.question && node.state === "waiting") return node.question.to ?? tree.setup.starter.name;
  const others = node.state === "pending" ? dependenciesOf(node).map((id) => tree.node(id)) : tree.children(node.id);
  const open = others.filter((other) => !isFinished(other) && !isCordsOwn(other));
  return open.length > 5 ? `${open.length} tasks` : open.map(label).join(", ");
}
