import { matchOption, optionLabels } from "../text/reply.ts";
import { dueAt } from "../tree/lifecycle.ts";
import type { Node } from "../tree/types.ts";
import { formatTime } from "../tree/view.ts";
import { oneLine } from "./render.ts";

export function questionText(node: Node, othersOpen: number): string {
  const { options = [], default: fallback, to, subject } = node.question ?? {};
  const labels = optionLabels(options);
  const due = dueAt(node);
  const isTask = node.kind !== "ask";
  const choose = subject ? "Choose one." : "Choose one, or type your own answer.";
  return [
    `${isTask ? "Task" : "Question"} #${node.id}${to ? ` for ${to}` : ""}: ${node.goal}`,
    isTask && node.prompt,
    ...options.map((option, index) => `  ${labels[index]}. ${oneLine(option, option.length)}`),
    due !== undefined && `With no answer by ${formatTime(due)}, Cord takes: ${fallback}`,
    options.length > 0 ? choose : `Type ${isTask ? "the result when it is done" : "your answer"}.`,
    othersOpen > 0 && `(${othersOpen} more after this one)`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** The option that a line names, or else the line. */
export function answerIn(line: string, node: Node): string {
  const options = node.question?.options ?? [];
  return options[matchOption(line, options) ?? -1] ?? line;
}

/** Whether the line is an option's own words, rather than its number. */
export function spellsOption(line: string, node: Node): boolean {
  return (node.question?.options ?? []).some((option) => /\p{L}/u.test(line) && matchOption(line, [option]) === 0);
}
