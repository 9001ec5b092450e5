import { decodeHTMLStrict } from "entities";
import type { Nodes, Root } from "mdast";
import { cleanPlain } from "../text/clean.ts";
import {
  applyEdits,
  BREAK,
  descendants,
  type Edit,
  editMatches,
  imageAsLink,
  normalizeLines,
  settle,
  spanOf,
} from "../text/markdown.ts";
import { prefixWithin, splitMarkdown } from "../text/split.ts";

const MENTION = /(?<![a-z\d])@(?=[a-z\d])/gi;
const MARKER = /<!--\s*(?=cord)/gi;
const COMMAND = /^[ \t]*(?=\/(?:cord\b|[a-z][\w-]*(?:\s|$)))/gim;
const CLOSING_KEYWORD = /(?<![a-z\d])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?![a-z\d])/gi;
const REFERENCE = /^[^a-z\d]*?(?:\[|#\d|gh-\d|[\w./-]+#\d|\S*\/(?:issues|pull)\/\d)/i;
const MATH_MACRO =
  /\\(?=bbox|class|cssId|[gex]?def|href|includegraphics|let|mmlToken|(?:re)?new|require|style|unicode)/g;
const DRAWN_LANGUAGE = /^(?:mermaid|math|geojson|topojson|stl)\b/i;
const PROBE = "\n\nend";

/** Model text that renders as written but cannot notify, load, command, close or swallow anything. Raw HTML shows as text. */
export function safeMarkdown(text: string): string {
  const source = breakRawTriggers(normalizeLines(text));
  // The probe stands for what Cord appends: it shows whether a fence was left open.
  const safe = settle(source + PROBE, (current, root) =>
    breakRawTriggers(applyEdits(current, unsafeParts(current, root))),
  );
  return safe === undefined ? asCodeBlock(source) : safe.slice(0, -PROBE.length);
}

/** Parts of at most `maxChars`, each safe on its own. */
export function safeParts(text: string, maxChars: number): string[] {
  function partsOf(source: string, roomChars: number): string[] {
    return splitMarkdown(source, roomChars).flatMap((part) => {
      const safe = safeMarkdown(part);
      if (safe.length <= maxChars) return [safe];
      return partsOf(part, Math.floor((0.9 * part.length * maxChars) / safe.length));
    });
  }
  return partsOf(text, maxChars);
}

/** One line with no formatting, at most `maxChars` long once escaped. */
export function safeLine(text: string, maxChars: number): string {
  const line = cleanPlain(text).replace(/\s+/g, " ").trim();
  let roomChars = maxChars;
  while (roomChars > 0) {
    const safe = inert(line.length <= roomChars ? line : `${prefixWithin(line, roomChars - 1).trimEnd()}…`);
    if (safe.length <= maxChars) return safe;
    roomChars = Math.floor((Math.min(roomChars, line.length) * maxChars) / safe.length);
  }
  return "";
}

function inert(line: string): string {
  const escaped = applyEdits(line, closingKeywords(line, 0, line.length))
    .replace(MENTION, `@${BREAK}`)
    .replace(MATH_MACRO, `\\${BREAK}`)
    .replace(/[\\`*[\]|~]|&(?=#?\w+;)|(?<![a-z\d])_|_(?![a-z\d])|^[>+=-]|^#(?!\d)|(?<=^\d+)[.)](?= |$)/gi, "\\$&")
    .replaceAll("<", "&lt;");
  return breakRawTriggers(escaped);
}

/** Markers and commands are looked for in a post's source, where code gives no protection. */
function breakRawTriggers(source: string): string {
  return source.replace(MARKER, `$&${BREAK}`).replace(COMMAND, `$&${BREAK}`);
}

function asCodeBlock(source: string): string {
  return `\`\`\`text\n${source.replace(/``(?=`)/g, `$&${BREAK}`)}\n\`\`\``;
}

function unsafeParts(source: string, root: Root): Edit[] {
  const isBareUrl = (node: Nodes): boolean =>
    node.type === "link" && /^<?https?:\/\/[a-z\d]/i.test(source.slice(spanOf(node).start, spanOf(node).end));
  const hasMath = /\$/.test(source);
  return descendants(root, (node) => !isBareUrl(node)).flatMap((node) => unsafeIn(node, source, hasMath));
}

function unsafeIn(node: Nodes, source: string, hasMath: boolean): Edit[] {
  const span = spanOf(node);
  const { start, end } = span;
  switch (node.type) {
    case "text":
      return [
        ...editMatches(source, span, /\\[\\&<]|&#?\w+;|<(?=[a-z!?/])/gi, plainSpelling),
        ...editMatches(source, span, MENTION, () => `@${BREAK}`),
        ...(hasMath ? editMatches(source, span, MATH_MACRO, () => `\\${BREAK}`) : []),
        ...closingKeywords(source, start, end),
      ];
    case "html":
      return /^<br ?\/?>$/i.test(node.value) ? [] : editMatches(source, span, /</g, () => "&lt;");
    case "image":
    case "imageReference":
      return [imageAsLink(node, source)];
    case "inlineCode":
      // GitHub reads $`…`$ as mathematics, and does not read very long runs of backticks as code.
      if (source.startsWith("`".repeat(80), start)) return editMatches(source, span, /`/g, () => "\\`");
      return source[start - 1] === "$" && node.value.search(MATH_MACRO) >= 0 ? [insertion(start, BREAK)] : [];
    case "code": {
      const [opening = "", fence = ""] = /^[ \t]*(`{3,}|~{3,}).*/.exec(source.slice(start, end)) ?? [];
      const edits = end === source.length ? [insertion(end - PROBE.length, `\n${fence}`)] : [];
      if (DRAWN_LANGUAGE.test(node.lang ?? ""))
        edits.push({ start, end: start + opening.length, text: `${fence}text` });
      return edits;
    }
    default:
      return [];
  }
}

/** Undoes entities that could disguise a trigger, so that the next pass sees it. */
function plainSpelling(match: string): string {
  if (match === "<") return "&lt;";
  const character = decodeHTMLStrict(match);
  if (/^[a-z\d@]$/i.test(character)) return character;
  return /^[\\$]$/.test(character) ? `\\${character}` : match;
}

function closingKeywords(source: string, start: number, end: number): Edit[] {
  return [...source.slice(start, end).matchAll(CLOSING_KEYWORD)].flatMap(({ 0: keyword, index }) => {
    const from = start + index + keyword.length;
    const following = decodeHTMLStrict(source.slice(from, from + 300)).replaceAll("\\", "");
    const mayClose = REFERENCE.test(following) || (following.length > 200 && !/[\p{L}\p{N}]/u.test(following));
    return mayClose ? [insertion(start + index + 1, BREAK)] : [];
  });
}

function insertion(at: number, text: string): Edit {
  return { start: at, end: at, text };
}
