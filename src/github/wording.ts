import { LRUCache } from "lru-cache";
import { cleanPlain } from "../text/clean.ts";
import { optionLabels } from "../text/reply.ts";
import { isCordsOwn, isFinished } from "../tree/tree.ts";
import type { Ending, Node, Person } from "../tree/types.ts";
import { cut, formatDollars, formatTime, titleOf } from "../tree/view.ts";
import { safeLine, safeParts } from "./safe-markdown.ts";

/** GitHub takes 65,536 characters. The rest is room for what goes round a part. */
const PART_CHARS = 55_000;
/** Cord's own questions have only short options, which leaves more room for what is being approved. */
const APPROVAL_CHARS = 60_500;
const BRIEF_CHARS = 4_000;

export const OPTIONS_MARKER = "<!-- cord options -->";
export const DUPLICATE = "Cord opened this twice while GitHub was slow to answer. Please ignore this copy.";
export const OVERTAKEN =
  "A command reached Cord after a newer one, so it was skipped. Write it again if you still want it.";
export const RESTRICTED =
  "This repository limits who may start Cord or answer it, so start it from an issue on GitHub.";
export const DONE_WITHOUT_COMMENT = "Done. The assignee closed the task without a comment.";

// A mirror renders all of a tree before each write, and parsing Markdown is the dear part of that.
const rendered = new LRUCache<string, string[]>({ maxSize: 8_000_000, sizeCalculation: (_, key) => key.length + 100 });

function parts(text: string, maxChars: number = PART_CHARS): string[] {
  const key = `${maxChars} ${text}`;
  const safe = rendered.get(key) ?? safeParts(text, maxChars);
  rendered.set(key, safe);
  return safe.length > 0 ? safe : [""];
}

export function paragraphs(...blocks: (string | false | undefined)[]): string {
  return blocks.filter(Boolean).join("\n\n");
}

export function brief(text: string): string {
  const [first, more] = parts(text, BRIEF_CHARS);
  return paragraphs(first, more && "…");
}

function folded(summary: string, body: string): string {
  return `<details><summary>${summary}</summary>\n\n${body}\n\n</details>`;
}

function partOf(index: number, all: unknown[]): string {
  return all.length > 1 ? ` (part ${index + 1} of ${all.length})` : "";
}

/** Blanks the comments that a text needed before it was replaced by a shorter one. */
export function padded(bodies: string[], wasPosted: (part: number) => boolean): string[] {
  return wasPosted(bodies.length) ? padded([...bodies, "_This result has been withdrawn._"], wasPosted) : bodies;
}

export function codeName({ name }: Node): string {
  return `\`${name}\``;
}

export function optionBoxes(options: string[]): string {
  const labels = optionLabels(options);
  return options.map((option, index) => `- [ ] **${labels[index]}.** ${safeLine(option, 300)}`).join("\n");
}

/** One comment, unless the question is very long. The last has the mention and the way to answer. */
export function question(node: Node, asked: Person): string[] {
  const isTask = node.kind !== "ask";
  const lead = isTask
    ? "a task for you"
    : node.returns === "approval"
      ? "your approval is needed"
      : "a question for you";
  const heading = `${address(asked)}, ${lead}:`;
  const texts = parts(
    isTask ? paragraphs(node.goal, node.prompt) : node.goal,
    isCordsOwn(node) ? APPROVAL_CHARS : PART_CHARS,
  );
  return texts.map((text, index) =>
    index < texts.length - 1 ? text : paragraphs(heading, text, isFinished(node) ? answered(node) : howToAnswer(node)),
  );
}

function howToAnswer(node: Node): string {
  const { options = [], default: fallback, timeoutMinutes, askedAt = 0 } = node.question ?? {};
  const own = isCordsOwn(node) ? "" : " or your own words";
  const ways = options.length > 0 ? `Tick a box, or reply with your choice${own}.` : "Reply in a comment.";
  const budget = node.question?.subject === "budget" ? " `/cord budget AMOUNT` sets another total." : "";
  return paragraphs(
    options.length > 0 && `${OPTIONS_MARKER}\n${optionBoxes(options)}\n${OPTIONS_MARKER}`,
    fallback !== undefined &&
      timeoutMinutes !== undefined &&
      `With no answer by ${formatTime(askedAt + timeoutMinutes * 60_000)}, Cord will take **${safeLine(fallback, 300)}**.`,
    `<sub>${ways} With several questions open, begin with \`/cord answer ${node.name}\`.${budget}</sub>`,
  );
}

function answered(node: Node): string {
  if (node.state !== "complete" || node.superseded) return "_This no longer needs an answer._";
  const by = node.question?.answeredBy;
  const who = typeof by === "object" ? `Answered by ${nameOf(by)}` : "Answered by an agent";
  const result = node.result ?? "";
  const isShort = result.length <= 200 && !result.includes("\n");
  const lead = `✅ **${by === "default" ? "Nobody answered in time, so Cord took the default" : who}:**`;
  return paragraphs(
    isShort ? `${lead} ${safeLine(result, 1200)}` : paragraphs(lead, brief(result)),
    !isCordsOwn(node) && `<sub>To change it, write \`/cord answer ${node.name}\` and the new answer.</sub>`,
  );
}

/** The only mention that Cord makes. */
function address(person: Person): string {
  return person.surface === "github" ? `@${person.id}` : nameOf(person);
}

function nameOf({ name, surface }: Person): string {
  return `${safeLine(name, 80)}${surface === "slack" ? " in Slack" : ""}`;
}

export function withdrawn(node: Node): string {
  return paragraphs(safeLine(titleOf(node), 300), "_This question was withdrawn when the work was redone._");
}

export function reminder(node: Node, asked: Person, subIssue: number | undefined): string {
  return paragraphs(
    `${address(asked)}, Cord is still waiting for this: ${safeLine(titleOf(node), 300)}`,
    subIssue
      ? `Close #${subIssue} with a comment when it is done.`
      : `Reply with \`/cord answer ${node.name}\` and your answer, or end the work with \`/cord stop\`.`,
  );
}

/** `changes` says what became of its changes to files. */
export function ending(
  { state, text, spentMicros, outdated }: Ending,
  previous: Ending | undefined,
  changes?: string,
): string[] {
  if (state !== "complete") {
    const lead = state === "failed" ? "**Cord could not finish.**" : "**Cord has stopped.**";
    return [paragraphs(`${lead} ${safeLine(text, 2000)}`, changes, "<sub>`/cord retry` takes it up again.</sub>")];
  }
  const title = previous?.outdated && previous.state === "complete" ? "Updated answer" : "Answer";
  const footer = `<sub>${formatDollars(spentMicros)} spent. Follow up with \`/cord\` and your request.</sub>`;
  return parts(text).map((part, index, all) =>
    outdated
      ? folded(`Outdated answer${partOf(index, all)}: the work was redone`, part)
      : paragraphs(`### ${title}${partOf(index, all)}`, part, index === all.length - 1 && paragraphs(changes, footer)),
  );
}

/** A title is not Markdown, but GitHub still finds mentions in it. */
export function taskTitle(node: { goal: string }): string {
  return cut(cleanPlain(titleOf(node)).replace(/(?<!\w)@(?=\w)/g, "＠"), 200).trim() || "Task";
}

export function outcomeParts(node: Node): string[] {
  if (!isFinished(node)) return [];
  if (node.state !== "complete") {
    return [`### ${node.state === "failed" ? "Failed" : "Stopped"}\n\n${safeLine(node.reason ?? "", 2000)}`];
  }
  const text = node.returns === "text" ? (node.result ?? "") : `\`\`\`json\n${node.result}\n\`\`\``;
  return parts(text).map((part, index, all) => `### Result${partOf(index, all)}\n\n${part}`);
}

export function taskBody(node: Node, rootNumber: number, isClosed: boolean): string {
  const open = node.question
    ? "When it is done, close this issue with a comment. That comment is the result."
    : "Close this issue to cancel the task, or guide it with `/cord` and your words.";
  const next = node.superseded ? "Newer work has replaced it." : isClosed ? "Reopen this issue to redo it." : open;
  const hasMoreGoal = node.goal.trim() !== taskTitle(node);
  return paragraphs(
    brief(paragraphs(hasMoreGoal && node.goal, node.prompt)),
    isClosed && outcomeParts(node)[0],
    `<sub>Cord's task ${codeName(node)}, for #${rootNumber}. ${next}</sub>`,
  );
}

export function results(nodes: Node[]): string[] {
  const comments: string[] = [];
  for (const node of nodes) {
    for (const part of outcomeParts(node)) {
      const block = folded(`<code>${node.name}</code>`, `**${safeLine(titleOf(node), 200)}**\n\n${part}`);
      const last = comments.at(-1);
      if (last && last.length + block.length < PART_CHARS) comments[comments.length - 1] = paragraphs(last, block);
      else comments.push(paragraphs("**Task results**", block));
    }
  }
  return comments;
}

export function openedFor(goal: string, starter: Person): string {
  const [first, more] = parts(goal);
  return paragraphs(first, more && "…", `<sub>Opened by Cord for ${nameOf(starter)}.</sub>`);
}

export function wrongConfig(problems: string[]): string {
  const list = problems.slice(0, 10).map((problem) => `- ${problem}`);
  return `Cord did not start, because \`.github/cord.yml\` needs fixing:\n\n${list.join("\n")}\n\nFix it on the default branch, then start Cord again.`;
}

export function editedSince(label: string): string {
  return `Cord did not start: it missed the request, and someone without write access has edited this issue since. Read it over, then remove the \`${label}\` label and add it again.`;
}

export function noTree(label: string): string {
  return `Cord is not working on this issue. To start, add the \`${label}\` label, or write \`/cord\` and what you want done.`;
}
