import type { types } from "@slack/bolt";
import { LRUCache } from "lru-cache";
import { optionLabels } from "../text/reply.ts";
import { splitMarkdown } from "../text/split.ts";
import { isCordsOwn, isFinished, type Tree } from "../tree/tree.ts";
import type { Ending, Node } from "../tree/types.ts";
import { cut, formatDollars, formatTime, markOf, openQuestions, outline, titleOf, waitingFor } from "../tree/view.ts";
import type { Content } from "./api.ts";
import { isAsked, isForGitHub, placeOf } from "./places.ts";
import { escapeText, slackParts } from "./safe-markdown.ts";
import { ANSWER_IS_PUBLIC, confirmPublic, failed, GITHUB_ONLY, howToAnswer, PAUSED_UNSEEN } from "./wording.ts";

const MAX_TEXT_CHARS = 3000;
const MAX_LABEL_CHARS = 75;
const MAX_ROWS = 60;
/** Slack drops ordinary spaces at the start of a line. */
const INDENT = "\u2003";

/** A mirror renders every post on each pass, and making Markdown safe is the dear part. */
const safeParts: LRUCache<string, string[]> = new LRUCache({
  maxSize: 4_000_000,
  sizeCalculation: (_, markdown) => markdown.length + 100,
  memoMethod: (markdown) => slackParts(markdown),
});

/** Plain text is the only kind in which Slack formats nothing and notifies nobody. */
function plain(text: string, maxChars: number = MAX_TEXT_CHARS): types.PlainTextElement {
  return { type: "plain_text", text: cut(text.trim() ? text : "…", maxChars) };
}

function mrkdwn(text: string): types.MrkdwnElement {
  return { type: "mrkdwn", text, verbatim: true };
}

function section(text: string): types.SectionBlock {
  return { type: "section", text: plain(text) };
}

function context(...elements: types.ContextBlockElement[]): types.ContextBlock {
  return { type: "context", elements };
}

function button(label: string, action: string, value: string): types.Button {
  return { type: "button", text: plain(label, MAX_LABEL_CHARS), action_id: action, value };
}

function link(url: string | undefined, label: string): types.MrkdwnElement[] {
  return url ? [mrkdwn(`<${url}|${label}>`)] : [];
}

function preview(text: string): string {
  return escapeText(cut(titleOf({ goal: text }), 150));
}

/** Markdown from anyone, in as many messages as it takes. */
function messages(markdown: string): Content[] {
  const parts = safeParts.memo(markdown.trim() || "(empty)");
  return parts.map((text) => ({ text: preview(text), blocks: [{ type: "markdown", text }] }));
}

export function note(markdown: string): Content {
  return messages(markdown)[0] as Content;
}

export function starting(goal: string): Content {
  return { text: preview(goal), blocks: [section(cut(goal, 500)), context(plain("Starting…"))] };
}

export function confirmation(repository: string, key: string): Content {
  const { text, blocks } = note(confirmPublic(repository));
  const elements = [button("Open a public issue", "confirm", key), button("Cancel", "cancel", key)];
  return { text, blocks: [...blocks, { type: "actions", elements }] };
}

export function status(tree: Tree, issueUrl: string | undefined): Content {
  const { root, header, setup } = tree;
  const rows = outline(tree).slice(1);
  // A tree too large to show keeps what is still going on.
  const shown = (rows.length > MAX_ROWS ? rows.filter(({ node }) => !isFinished(node)) : rows).slice(0, MAX_ROWS);
  const lines = shown.map(({ node, depth }) => INDENT.repeat(depth - 1) + row(tree, node));
  if (shown.length < rows.length) lines.push(`and ${rows.length - shown.length} more`);
  const cost = `${formatDollars(header.spentMicros)} of ${formatDollars(header.budgetMicros)}`;
  const summary = `${headline(tree)} · ${cost} · started by ${setup.starter.name}`;
  const notices = header.notices.filter((notice) => notice !== PAUSED_UNSEEN || root.state === "paused");
  const blocks: types.KnownBlock[] = [
    section(cut(root.goal, 500)),
    ...splitMarkdown(lines.join("\n"), MAX_TEXT_CHARS).map(section),
    context(plain(summary), ...link(issueUrl, "Open on GitHub")),
    ...notices.map((notice) => context(plain(`⚠ ${notice}`, 400))),
  ];
  if (!isFinished(root)) blocks.push({ type: "actions", elements: [button("Stop", "stop", tree.id)] });
  return { text: preview(root.goal), blocks };
}

function headline(tree: Tree): string {
  const { state, hold } = tree.root;
  if (state === "complete") return "Done, with the answer in the thread";
  if (state === "failed") return "Failed";
  if (state === "cancelled") return "Stopped";
  if (state === "paused") return "Paused";
  if (openQuestions(tree).length > 0) return "Waiting for an answer in the thread";
  return hold ? `Waiting for ${hold.reason}` : "Working";
}

function row(tree: Tree, node: Node): string {
  const wait = node.state === "paused" ? undefined : waitingFor(tree, node, ({ name }) => name);
  const detail = wait ? `waiting for ${wait}` : node.question && node.result ? node.result : node.reason;
  const mark = markOf(node);
  return `${mark} ${node.name}: ${cut(titleOf(node), 80)}${detail ? ` (${cut(titleOf({ goal: detail }), 100)})` : ""}`;
}

/** The last message holds the buttons, and later the answer. */
export function question(tree: Tree, node: Node, issueUrl: string | undefined): Content[] {
  const options = node.question?.options ?? [];
  const labels = optionLabels(options);
  const isListed = options.some((option) => option.length > MAX_LABEL_CHARS);
  const list = isListed ? options.map((option, index) => `**${labels[index]}.** ${option}`) : [];
  const parts = messages([node.goal, node.prompt, ...list].filter(Boolean).join("\n\n"));
  const { blocks: body } = parts.pop() as Content;

  const { starter } = tree.setup;
  const isOpen = !isFinished(node) && !node.superseded;
  const isMine = isAsked(tree, node, starter) && !isForGitHub(tree, node);
  const ping = `<@${starter.id}>`;
  const blocks: types.KnownBlock[] = [];
  if (!placeOf(tree).start) {
    const about = `${tree.header.repository?.name}: ${cut(titleOf(tree.root), 150)}`;
    blocks.push(context(plain(about), ...link(issueUrl, "Open on GitHub")));
  }
  if (isOpen && !isForGitHub(tree, node)) {
    const lead = node.kind === "ask" ? "Question for" : "Task for";
    blocks.push(context(isMine ? mrkdwn(`${lead} ${ping}`) : plain(`${lead} ${node.question?.to ?? starter.name}`)));
  }
  blocks.push(...body);

  if (!isOpen) blocks.push(context(plain(outcome(node), 500)));
  else if (isForGitHub(tree, node)) blocks.push(context(plain(GITHUB_ONLY), ...link(issueUrl, "Open on GitHub")));
  else {
    const elements = options.map((option, index) => {
      const label = isListed ? `${labels[index]}. ${option}` : option;
      return button(label, `answer ${node.id} ${index}`, tree.id);
    });
    const hasButtons = elements.length > 0;
    if (hasButtons) blocks.push({ type: "actions", elements });
    blocks.push(context(mrkdwn(howToAnswer(node.name, { hasButtons, isMine })), ...deadline(node)));
    if (issueUrl && !tree.header.repository?.private) blocks.push(context(plain(ANSWER_IS_PUBLIC)));
  }
  return [...parts, { text: `${isOpen && isMine ? `${ping} ` : ""}${preview(node.goal)}`, blocks }];
}

function deadline(node: Node): types.PlainTextElement[] {
  const { default: fallback, timeoutMinutes, askedAt = 0 } = node.question ?? {};
  if (fallback === undefined || timeoutMinutes === undefined || isCordsOwn(node)) return [];
  return [
    plain(`With no answer by ${formatTime(askedAt + timeoutMinutes * 60_000)}, Cord will take: ${fallback}`, 500),
  ];
}

function outcome({ state, result, question }: Node): string {
  if (state !== "complete") return "This no longer needs an answer.";
  const by = question?.answeredBy;
  if (by === "default") return `Nobody answered in time, so Cord took: ${result}`;
  if (typeof by !== "object") return `Answered: ${result}`;
  return `Answered by ${by.name}${by.surface === "github" ? " on GitHub" : ""}: ${result}`;
}

export function ending({ state, text, outdated }: Ending): Content[] {
  const parts = messages(state === "failed" ? failed(text) : text);
  return parts.map(({ text, blocks }, index) => {
    const notes = [
      ...(parts.length > 1 ? [plain(`Part ${index + 1} of ${parts.length}`)] : []),
      ...(outdated && state === "complete" ? [plain("Out of date: this work has been redone since.")] : []),
    ];
    return { text, blocks: notes.length > 0 ? [context(...notes), ...blocks] : blocks };
  });
}
