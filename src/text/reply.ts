import { cleanPlain } from "./clean.ts";
import { normalizeLines } from "./markdown.ts";

/** Times are in milliseconds since the epoch. `mine` says that the reply's writer is the person asked. */
export type OpenQuestion = { name: string; text: string; options: readonly string[]; askedAt: number; mine: boolean };
export type Reply = { words: string; quoted: string; writtenAt: number; questions: readonly OpenQuestion[] };
export type Reading =
  { kind: "answer"; name: string; text: string } | { kind: "which"; names: string[] } | { kind: "discussion" };

const MENTION = String.raw`@(?!cord\b)[\p{L}\p{M}\p{N}_-]+(?![\p{L}\p{M}\p{N}_/-])`;
const ADDRESSES_SOMEONE = new RegExp(
  String.raw`^(?:(?:hey|hi|cc|ping)\W{1,3})?${MENTION}|(?:^|\s)(?:cc:? ${MENTION}|${MENTION}[^@\n]{0,200}[?？؟])`,
  "iu",
);
/** Only a name, as in an answer to "Who?". */
const NAMES_SOMEONE = new RegExp(`^${MENTION}\\.?$`, "iu");
const MIN_QUOTE_CHARS = 4;

/** Numbers, unless an option's own text could be taken for one. */
export function optionLabels(options: readonly string[]): string[] {
  const texts = options.map(comparable);
  const numbers = options.map((_, index) => String(index + 1));
  if (texts.every((text, index) => !/^\d+$/.test(text) || text === numbers[index])) return numbers;
  const letters = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"].filter((letter) => !texts.includes(letter.toLowerCase()));
  return options.map((_, index) => letters[index % letters.length]?.repeat(index / letters.length + 1) ?? `#${index}`);
}

/** The index of the one option that these words name. */
export function matchOption(words: string, options: readonly string[]): number | undefined {
  const byText = matchingTexts(words, options);
  if (byText.length > 0) return byText.length === 1 ? byText[0] : undefined;
  const [, label, rest] = /^(?:option |[#(])?([a-z]+|\d+)(?:\)|(?:[.):]| -)? (.+))?$/.exec(comparable(words)) ?? [];
  const index = optionLabels(options).findIndex((candidate) => candidate.toLowerCase() === label);
  return index >= 0 && (!rest || matchingTexts(rest, options).includes(index)) ? index : undefined;
}

export function readReply({ words, quoted, writtenAt, questions }: Reply): Reading {
  if (words.trim() === "") {
    // A comment that is only `>1K` looks like a quote.
    const typed = questions.flatMap(({ options }) => matchingTexts(`>${quoted}`, options));
    return typed.length > 0
      ? readReply({ words: `>${quoted}`, quoted: "", writtenAt, questions })
      : { kind: "discussion" };
  }
  // GitHub gives whole seconds, so a reply in the same second as the question counts.
  const asked = questions.filter(({ askedAt }) => Math.floor(askedAt / 1000) <= Math.floor(writtenAt / 1000));
  const isQuoting = quoted.trim() !== "";
  const isAside = ADDRESSES_SOMEONE.test(words.trim()) && !NAMES_SOMEONE.test(words.trim());
  const answerable = (isQuoting ? quotedQuestions(quoted, asked) : asked).filter(
    ({ options, mine }) => matchOption(words, options) !== undefined || ((mine || isQuoting) && !isAside),
  );
  const named = answerable.filter(({ options }) => matchingTexts(words, options).length > 0);
  const [question, ...others] = named.length === 1 ? named : answerable;
  if (!question) return { kind: "discussion" };
  if (others.length > 0) return { kind: "which", names: answerable.map(({ name }) => name) };
  if (!isQuoting && named.length !== 1 && asked.length > 1)
    return { kind: "which", names: asked.map(({ name }) => name) };
  const option = question.options[matchOption(words, question.options) ?? -1];
  return { kind: "answer", name: question.name, text: option ?? words.trim() };
}

/** The index of the one task-list box that an edit ticked, if it changed nothing else. */
export function tickedOption(before: string, after: string): number | undefined {
  const box = /(?<=^[ \t]{0,12}(?:[-+*]|\d{1,9}[.)]) {1,4}\[)[ xX](?=\] )/gm;
  const [old = "", edited = ""] = [before, after].map((body) => normalizeLines(body).trim());
  if (old.replace(box, " ") !== edited.replace(box, " ")) return undefined;
  const [was = [], now = []] = [old, edited].map((body) => body.match(box)?.map((mark) => mark !== " "));
  const [index, ...others] = now.flatMap((isTicked, at) => (isTicked === was[at] ? [] : [at]));
  return index !== undefined && others.length === 0 && now[index] ? index : undefined;
}

function matchingTexts(words: string, options: readonly string[]): number[] {
  const exact = options.flatMap((option, index) => (option.trim() === words.trim() ? [index] : []));
  const text = comparable(words);
  if (exact.length > 0 || text === "") return exact;
  return options.flatMap((option, index) => (comparable(option) === text ? [index] : []));
}

function quotedQuestions(quoted: string, questions: OpenQuestion[]): OpenQuestion[] {
  const commands = cleanPlain(quoted).matchAll(/\/cord\s+answer\s+([\p{L}\p{N}_-]+)/giu);
  const names = new Set([...commands].map(([, name = ""]) => name.toLowerCase()));
  if (names.size > 0) return questions.filter(({ name }) => names.has(name.toLowerCase()));
  const quote = lettersOf(quoted);
  const whole = questions.filter(({ text }) => lettersOf(text) !== "" && quote.includes(lettersOf(text)));
  if (whole.length > 0) return whole;
  // Part of a question may come with the mention before it, or with the boxes and labels of its options.
  const lines = quoted.split("\n").map((line) => line.replace(/^\W{0,6}(?:[xX]\] )?\W{0,3}\w{1,2}[.)]\W|@[\w-]+/g, ""));
  const part = lettersOf(lines.join(""));
  return questions.filter(
    ({ text, options }) =>
      (part.length >= MIN_QUOTE_CHARS && lettersOf(text + options.join("")).includes(part)) ||
      (part !== "" && options.some((option) => lettersOf(option) === part)),
  );
}

/** What survives a mail client, which reflows text and strips its Markdown. */
function lettersOf(text: string): string {
  return comparable(text.replace(/\]\([^\s()]*\)|<http[^\s<>]*>|&lt;/g, "")).replace(/[^\p{L}\p{N}]/gu, "");
}

/** Drops differences of typing, and keeps the symbols that tell `C++` from `C#`. */
function comparable(text: string): string {
  return cleanPlain(text)
    .normalize("NFKC")
    .toLowerCase()
    .replace(/(?![0-9])\p{Nd}/gu, asciiDigit)
    .replace(/[\p{Pd}−]/gu, "-")
    .replace(/[‘’]/g, "'")
    .replace(/[`\\]|\uFE0F|\u20E3/gu, "")
    .replace(/\s+/g, " ")
    .replace(/(?<=[<>]) /g, "")
    .replace(/(?<=\w) ?- ?(?=\d)/g, "-")
    .replace(/^[ *_"'“«]+|[ *_"'”».,;:!。、।]{1,12}$/g, "")
    .replaceAll("**", "");
}

/** Unicode keeps each script's digits in order, in runs of ten. */
function asciiDigit(digit: string): string {
  const code = digit.codePointAt(0) ?? 0;
  let offset = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(code - offset - 1))) offset++;
  return String(offset % 10);
}
