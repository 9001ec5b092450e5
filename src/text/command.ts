import { descendants, normalizeLines, parseMarkdown, spanOf } from "./markdown.ts";

const CONTROLS = ["stop", "pause", "resume", "retry"] as const;
const VERBS = [...CONTROLS, "status", "help", "budget", "answer"];
/** Words one slip away from a command that people also mean. */
const REAL_WORDS = /^(?:step|top|shop|stomp|cause|parse|presume|retro|entry|statue|states|heap|held|hello|budge)$/;

export type Command =
  /** `text` is all that followed `/cord`, for when `node` turns out not to be a node's name. */
  | { kind: (typeof CONTROLS)[number]; node?: string; text: string }
  | { kind: "status" | "help" }
  | { kind: "budget"; dollars: number }
  | { kind: "bad-budget"; reason: "missing" | "ambiguous" | "invalid"; text: string }
  | { kind: "answer" | "guidance"; text: string }
  | { kind: "mistyped"; suggestion: string };

/** The first `/cord` that starts a line of prose. It takes everything after it. */
export function parseCommand(words: string): Command | undefined {
  const source = normalizeLines(words);
  const candidates = [...source.matchAll(/^[^\S\n]*[/／]([a-z]{3,5})(?:[:,]|(?=\s|$))/gim)].filter(([, name = ""]) =>
    isNear(name.toLowerCase(), "cord"),
  );
  const root = candidates.length > 0 ? parseMarkdown(source) : undefined;
  if (!root) return undefined;
  const quoting = descendants(root)
    .filter(({ type }) => ["code", "inlineCode", "blockquote", "html"].includes(type))
    .map(spanOf);
  for (const { 0: prefix, 1: name = "", index } of candidates) {
    const at = index + prefix.length - 1;
    if (quoting.some(({ start, end }) => start <= at && at < end)) continue;
    const rest = source.slice(at + 1);
    if (name.toLowerCase() === "cord") return parseCommandText(rest);
    // `/card` or `/code` may be meant for another bot, unless one of Cord's verbs follows.
    const line = firstLine(rest.trim());
    const command = parseCommandText(line);
    if (command.kind === "mistyped") return command;
    if (name.toLowerCase() === "crod" || (line && command.kind !== "guidance")) {
      return { kind: "mistyped", suggestion: `/cord ${line}`.trim() };
    }
  }
  return undefined;
}

/** Reads what follows `/cord`. */
export function parseCommandText(rest: string): Command {
  const text = normalizeLines(rest).trim();
  const [first = "", ...others] = firstLine(text).split(/\s+/);
  const verb = unpunctuated(first.normalize("NFKC").toLowerCase()).replace(/^--?/, "");
  const argument = others.join(" ");
  if (text === "" || text === "?") return { kind: "help" };
  if (verb === "answer") return { kind: "answer", text: text.slice(first.length).trim() };
  if (verb === "budget" && (others.length <= 2 || /^\$?\d/.test(argument))) return parseBudget(argument);
  if ((verb === "status" || verb === "help") && /^(?:please)?[.!?]*$/i.test(argument)) return { kind: verb };
  const control = CONTROLS.find((name) => name === verb);
  if (control && others.length <= 1) {
    const node = unpunctuated(argument).replace(/^[`"']|[`"']$/g, "");
    return node ? { kind: control, node, text } : { kind: control, text };
  }
  const meant = VERBS.includes(verb) || REAL_WORDS.test(verb) ? undefined : VERBS.find((name) => isNear(verb, name));
  const isInflected = others.length > 0 && /^(?:s|d)$/.test(verb.replace(meant ?? "", ""));
  if (meant && !isInflected && (others.length <= 1 || meant === "answer" || meant === "budget")) {
    return { kind: "mistyped", suggestion: `/cord ${meant} ${argument}`.trim() };
  }
  return { kind: "guidance", text };
}

function parseBudget(text: string): Command {
  if (text === "") return { kind: "bad-budget", reason: "missing", text };
  const amount = unpunctuated(text.normalize("NFKC")).replace(
    /^(?:to )?(?:(?:US)?\$|USD)? ?| ?(?:\$|USD|dollars?)$/gi,
    "",
  );
  const dollars = Number(amount);
  if (/^(?:\d{1,9}|\d{0,9}\.\d{1,2})$/.test(amount) && dollars > 0) return { kind: "budget", dollars };
  return { kind: "bad-budget", reason: /^\d+(?:,\d+|\.\d{3})$/.test(amount) ? "ambiguous" : "invalid", text };
}

function firstLine(text: string): string {
  return text.split("\n", 1)[0]?.trim() ?? "";
}

function unpunctuated(word: string): string {
  return word.replace(/[.,:;!?。]{1,5}$/, "");
}

/** Whether the words differ by at most one letter added, dropped, changed or swapped with its neighbour. */
function isNear(typed: string, word: string): boolean {
  let same = 0;
  while (same < word.length && typed[same] === word[same]) same++;
  const [a, b] = [typed.slice(same), word.slice(same)];
  return a.slice(1) === b || a === b.slice(1) || a.slice(1) === b.slice(1) || a === `${b[1]}${b[0]}${b.slice(2)}`;
}
