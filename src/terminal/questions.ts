import { matchOption, optionLabels } from "../text/reply.ts";
import { dueAt } from "../tree/lifecycle.ts";
import { isCordsOwn } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";
import { formatTime } from "../tree/view.ts";
import { oneLine } from "./render.ts";
import type { Prompt } from "./screen.ts";

export function promptFor(node: Node, othersOpen: number): Prompt {
  const { options = [], default: fallback, to, subject } = node.question ?? {};
  const labels = optionLabels(options);
  const due = dueAt(node);
  const isTask = node.kind !== "ask";
  const choose = subject ? "Choose one." : "Choose one, or type your own answer.";
  const lines = [
    `${isTask ? "Task" : "Question"} #${node.id}${to ? ` for ${to}` : ""}: ${node.goal}`,
    isTask && node.prompt,
    ...options.map((option, index) => `  ${labels[index]}. ${oneLine(option, option.length)}`),
    due !== undefined && `With no answer by ${formatTime(due)}, Cord takes: ${fallback}`,
    options.length > 0 ? choose : `Type ${isTask ? "the result when it is done" : "your answer"}.`,
    othersOpen > 0 && `(${othersOpen} more after this one)`,
  ];
  return { node: node.id, text: lines.filter(Boolean).join("\n") };
}

/**
 * The option that a line names, or else the line. A `1` that was piped in ahead, for an agent's question, must not
 * raise the budget or approve anything: unseen, Cord's own questions take only an option's words.
 */
export function answerIn(line: string, node: Node, wasShown: boolean): string | undefined {
  const options = node.question?.options ?? [];
  const option = options[matchOption(line, options) ?? -1];
  if (wasShown || !isCordsOwn(node)) return option ?? line;
  return /\p{L}/u.test(line) ? option : undefined;
}
