import { cleanIncoming } from "./clean.ts";
import { descendants, normalizeLines, parseMarkdown } from "./markdown.ts";

/** `withQuotes` is `words` with the quotes still in place, apart from those of mail and of Cord's posts. */
export type OwnWords = { words: string; quoted: string; withQuotes: string };

// Mail is recognised by its shape (addresses, dates, header blocks), which is the same in every language.
const ADDRESS = /\*{3}@\*{3}|<\s?[^\s<>@]{1,64}@[^\s<>]{1,200}|@(?:\w+\.)?github\.com|\[bot\]/;
const DATE = /\p{Nd}[:.h]\p{Nd}{2}|\p{Nd}{4}/u;
const HEADER = /^\*{0,2}\p{L}[\p{L}\p{M} -]{0,20}[:：]/u;
const RULE = /^(?:_{8,}|-{2,} ?\p{L}[\p{L} ]{2,40}-{2,}|-{8,})$/u;
const FOOTER = /^(?:Reply to this email directly|You are receiving this because|Message ID: *<?\*{3}@)/;
const SIGNATURE = new RegExp(
  "^(?:(?:Sent (?:from|with|via)|Get|Von meinem|Gesendet (?:von|mit)|Envoyé (?:de|depuis)|Enviado (?:desde|do|de)|" +
    "Inviato da|Verzonden (?:vanaf|met)|Verstuurd vanaf|Skickat från|Wysłane z|Отправлено (?:с|из)|发自我的) ?" +
    "(?:\\p{L}+ )?(?:iPhone|iPad|Android|Outlook for|Outlook für|Galaxy|Samsung|Mail for|Gmail|Yahoo|Proton|phone)" +
    "(?: [\\p{L}\\d]+){0,2}\\.?(?: ?<http\\S+>)?|(?:iPhone|iPad)(?:から送信|에서 보냄)|나의 iPhone에서 보냄)$",
  "u",
);

/** Separates what a person wrote from what they, or their mail client, quoted. All of it comes back cleaned. */
export function ownWords(comment: string): OwnWords {
  const typed = normalizeLines(comment).replaceAll("<***@***.***>", "***@***.***");
  const source = cleanIncoming(typed);
  // Cutting hidden text can change how what is left parses, and must not let a command out of a code block.
  const wasFenced = typed === source ? new Set() : fencedLines(typed);
  const wasCode = new Set(typed.split("\n").flatMap((line, index) => (wasFenced.has(index) ? line.trim() : [])));
  const lines = source.split("\n");
  const fenced = fencedLines(source);
  const prose = lines.map((line, index) => (fenced.has(index) ? "```" : line.trim()));
  let isMail = prose.some((line) => line.includes("***@***") || FOOTER.test(line.replace(/^[> ]+/, "")));
  const kept: { text: string; isQuote?: boolean }[] = [];
  const quoted: string[] = [];
  let isSignature = false;
  let isUnderQuote = false;
  for (let index = 0; index < lines.length; index++) {
    const line = prose[index] ?? "";
    const ahead = prose.slice(index, index + 8);
    const attribution = attributionLength(ahead);
    const hasQuoteMarks = ahead.slice(attribution).find(Boolean)?.startsWith(">");
    isUnderQuote = line.startsWith(">") ? /[^\s>]/.test(line) : isUnderQuote && line !== "";
    // A line right under a quote renders as part of it. People type answers there, but a command must be unmistakable.
    if (line.startsWith(">") || ((isUnderQuote || wasCode.has(line)) && /^[/／]/.test(line))) {
      const text = lines[index] ?? "";
      quoted.push(text.replace(/^[>\s]+/, ""));
      const above = kept.at(-1);
      if (above?.isQuote) above.text += `\n${text}`;
      else kept.push({ text, isQuote: true });
    } else if (attribution > 0 && hasQuoteMarks) {
      index += attribution - 1;
      isMail = true;
    } else if ((isMail && attribution > 0) || startsQuotedMail(ahead)) {
      quoted.push(lines.slice(index + attribution).join("\n"));
      break;
    } else {
      isSignature ||= isMail && line === "--";
      if (!isSignature) kept.push({ text: lines[index] ?? "" });
    }
  }
  const words = joined(kept.filter(({ isQuote }) => !isQuote));
  // Cord's posts are known by the commands that they name.
  const shown = kept.filter(({ text, isQuote }) => !isQuote || !(isMail || /[/／]cord\b/i.test(text)));
  const withQuotes = shown.some(({ isQuote }) => isQuote) ? joined(shown) : words;
  return { words, quoted: quoted.join("\n").trim(), withQuotes };
}

function joined(parts: { text: string }[]): string {
  const lines = parts.map(({ text }) => text);
  const last = lines.findLastIndex((line) => line.trim() !== "");
  const isSigned = SIGNATURE.test(lines[last]?.trim() ?? "") && lines.slice(0, last).some(Boolean);
  const text = cleanIncoming(lines.slice(0, isSigned ? last : last + 1).join("\n"));
  // Indentation stays, because it can make the first line code.
  return text.replace(/^(?:[ \t]*\n)+|^ {1,3}(?! )/, "").trimEnd();
}

function fencedLines(source: string): Set<number> {
  const root = /```|~~~| {4}>/.test(source) ? parseMarkdown(source) : undefined;
  const lines = new Set<number>();
  for (const { type, position } of root ? descendants(root, (node) => node.type !== "blockquote") : []) {
    if (type !== "code" || !position) continue;
    for (let line = position.start.line; line <= position.end.line; line++) lines.add(line - 1);
  }
  return lines;
}

/** How many lines "On DATE, NAME <ADDRESS> wrote:" takes here, since clients wrap it; 0 if it does not start here. */
function attributionLength(lines: string[]): number {
  const length = lines.slice(0, 3).findIndex((line) => /[:：]$/.test(line)) + 1;
  const taken = lines.slice(0, length);
  const first = taken[0] ?? "";
  if (taken.some((line) => line === "" || line.startsWith(">")) || !ADDRESS.test(taken.join(" "))) return 0;
  if (length === 1) return DATE.test(first) || first.includes("***@***") ? 1 : 0;
  const isWrapped = first.length > 30 && DATE.test(first) && !DATE.test(taken.slice(1).join(" "));
  return isWrapped ? length : 0;
}

/** Outlook's block of headers, or GitHub's footer, perhaps under a rule. */
function startsQuotedMail(lines: string[]): boolean {
  const isRuled = RULE.test(lines[0] ?? "") || lines[0] === "—";
  const [first = "", ...rest] = isRuled ? lines.slice(1).filter(Boolean) : lines;
  if (FOOTER.test(first)) return true;
  const sender = ADDRESS.test(first) || (isRuled && rest.some((line) => line.includes("***@***")));
  return sender && HEADER.test(first) && rest.filter((line) => HEADER.test(line)).length >= 2;
}
