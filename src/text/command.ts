import { isThanks } from "./chatter.ts";
import { descendants, normalizeLines, parseMarkdown, spanOf } from "./markdown.ts";

const CONTROLS = ["stop", "pause", "resume", "retry"] as const;
const VERBS = [...CONTROLS, "status", "help", "budget", "answer"];
/** Words one slip away from a command that people also mean. */
const REAL_WORDS = /^(?:step|top|shop|stomp|cause|parse|presume|retro|entry|statue|states|heap|held|hello|budge)$/;
const SYNONYMS: [RegExp, string][] = [
  [/^(?:cancel|abort|halt|quit|kill)$/, "stop"],
  [/^(?:continue|unpause)$/, "resume"],
];
const FILLER = /^(?:(?:please|now|right|it|this|all|everything|the|work|working|on|thanks)\b[\s.,!]*)+$/i;
/** A whole comment that mentions Cord, or that is a command in backticks. */
const ALMOST = /^(?:@cord(?:\[bot\])?[:,]? +(.+)|`\/cord +([^`\n]+)`\.?)$/i;

export type Command =
  /** `text` is all that followed `/cord`, for when `node` turns out not to be a node's name. */
  | { kind: (typeof CONTROLS)[number]; node?: string; text: string }
  | { kind: "status" | "help" }
  | { kind: "budget"; dollars: number }
  | { kind: "bad-budget"; reason: "missing" | "ambiguous" | "invalid"; text: string }
  | { kind: "answer"; text: string }
  /** `own` is what followed `/cord`, which may be an option's text. `text` adds what stood above, and any quotes. */
  | { kind: "guidance"; text: string; own?: string }
  | { kind: "thanks"; own: string }
  | { kind: "mistyped"; suggestion: string; own?: string }
  /** Several commands, or one with words that it would drop. */
  | { kind: "crowded" };

/** The first `/cord` that starts a line of prose. It takes everything after it. */
export function parseCommand(words: string, withQuotes: string = words): Command | undefined {
  const source = normalizeLines(words);
  for (const { name, rest } of slashLines(source)) {
    if (name === "cord") {
      const command = parseCommandText(rest);
      if (command.kind !== "guidance") return command;
      const text = normalizeLines(withQuotes).replace(/^[^\S\n]*[/／]cord\b[:,]?\s*/im, "");
      return { ...command, text: text.trim() };
    }
    // `/card` or `/code` may be meant for another bot, unless one of Cord's verbs follows.
    const line = firstLine(rest.trim());
    const command = parseOne(line);
    if (command.kind === "mistyped") return command;
    if (name === "crod" || (line && !isProse(command))) return { kind: "mistyped", suggestion: `/cord ${line}`.trim() };
  }
  const [, mentioned, ticked] = ALMOST.exec(source.trim()) ?? [];
  const meant = mentioned ?? ticked;
  if (!meant) return undefined;
  const command = parseOne(meant);
  if (mentioned && isProse(command)) return undefined;
  return command.kind === "mistyped" ? command : { kind: "mistyped", suggestion: `/cord ${meant}` };
}

/** Reads what follows `/cord`. */
export function parseCommandText(rest: string): Command {
  const text = normalizeLines(rest).trim();
  const command = parseOne(text);
  const further = slashLines(`Cord ${text}`).filter(({ name }) => name === "cord");
  const isOneRequest = isProse(command) && further.every((line) => isProse(parseOne(firstLine(line.rest))));
  const below = text.slice(firstLine(text).length).trim();
  // A reason for stopping can go unread. Words under a command that spends were meant for the agent.
  const dropsWords = ["retry", "resume", "budget"].includes(command.kind) && below !== "" && !isThanks(below);
  return dropsWords || (further.length > 0 && !isOneRequest) ? { kind: "crowded" } : command;
}

function isProse({ kind }: Command): boolean {
  return kind === "guidance" || kind === "thanks";
}

/** Each line of prose that starts with `/cord` or nearly so, and all that follows the name. */
function slashLines(source: string): { name: string; rest: string }[] {
  const candidates = [...source.matchAll(/^[^\S\n]*[/／]([a-z]{3,5})(?:[:,]|(?=\s|$))/gim)].filter(([, name = ""]) =>
    isNear(name.toLowerCase(), "cord"),
  );
  const root = candidates.length > 0 ? parseMarkdown(source) : undefined;
  if (!root) return [];
  const quoting = descendants(root)
    .filter(({ type }) => ["code", "inlineCode", "blockquote", "html"].includes(type))
    .map(spanOf);
  return candidates.flatMap(({ 0: prefix, 1: name = "", index }) => {
    const at = index + prefix.length - 1;
    const isQuoted = quoting.some(({ start, end }) => start <= at && at < end);
    return isQuoted ? [] : { name: name.toLowerCase(), rest: source.slice(at + 1) };
  });
}

function parseOne(text: string): Command {
  const line = firstLine(text).replace(/^(?:please|pls),? +(?!answer|budget)/i, "");
  const [first = "", ...others] = line.split(/\s+/);
  const verb = unpunctuated(first.normalize("NFKC").toLowerCase()).replace(/^--?/, "");
  const argument = others.join(" ");
  if (text === "" || text === "?") return { kind: "help" };
  if (isThanks(text)) return { kind: "thanks", own: text };
  if (verb === "answer") return { kind: "answer", text: text.slice(first.length).trim() };
  if (verb === "budget" && (others.length <= 2 || /^\$?\d/.test(argument))) return parseBudget(argument);
  if ((verb === "status" || verb === "help") && /^(?:please)?[.!?]*$/i.test(argument)) return { kind: verb };
  const control = CONTROLS.find((name) => name === verb);
  if (control && others.length <= 1) {
    const node = unpunctuated(argument).replace(/^[`"']|[`"']$/g, "");
    return node ? { kind: control, node, text } : { kind: control, text };
  }
  if (control && FILLER.test(argument)) return { kind: control, text };
  const intended = control ?? SYNONYMS.find(([synonym]) => synonym.test(verb))?.[1];
  const standsAlone = unpunctuated(first) !== first || /^(?:$|\p{Pd} )/u.test(argument) || FILLER.test(argument);
  if (intended && (standsAlone || others.length === 1)) {
    return { kind: "mistyped", suggestion: `/cord ${intended}${standsAlone ? "" : ` ${argument}`}`, own: text };
  }
  const meant = VERBS.includes(verb) || REAL_WORDS.test(verb) ? undefined : VERBS.find((name) => isNear(verb, name));
  const isInflected = others.length > 0 && /^(?:s|d)$/.test(verb.replace(meant ?? "", ""));
  if (meant && !isInflected && (others.length <= 1 || meant === "answer" || meant === "budget")) {
    return { kind: "mistyped", suggestion: `/cord ${meant} ${argument}`.trim() };
  }
  return { kind: "guidance", text, own: text };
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
