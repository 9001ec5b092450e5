import type { Nodes, Root } from "mdast";
import {
  applyEdits,
  BREAK,
  descendants,
  type Edit,
  editMatches,
  imageAsLink,
  normalizeLines,
  type Span,
  settle,
  spanOf,
} from "../text/markdown.ts";
import { splitMarkdown } from "../text/split.ts";

const MAX_MARKDOWN_CHARS = 12_000;
const ROOM_FOR_ESCAPES_CHARS = 1000;
const PING_TOKEN = /<(?=@\w|!(?:here|channel|everyone|group|subteam))/gi;
const BARE_MENTION = /(?<![a-z\d])(?:@|&#0*64;|&#x0*40;|&commat;)(?=[a-z\d&])/gi;
const LIVE_IN_PROSE = new RegExp(String.raw`\\\\|\\?<|${BARE_MENTION.source}`, "gi");
const BROADCAST = /(?<![a-z\d])@(?=here|channel|everyone)/gi;
const WEB_ADDRESS = /^(?:https?:\/\/|mailto:)[^<>|]*$/i;

/** Plain text for a `mrkdwn` field. Slack has no escape for `*`, `_` and `~`, so pairs of those still format. */
export function escapeText(text: string): string {
  const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return escaped.replace(BARE_MENTION, `$&${BREAK}`);
}

/** Model text for a `markdown` block: it renders as written, but notifies nobody and loads nothing. */
export function toSlack(markdown: string): string {
  // Slack does not say whether it reads its tokens inside code, so those that could notify are broken there too.
  const source = normalizeLines(markdown).replace(PING_TOKEN, `<${BREAK}`);
  const safe = settle(source, (current, root) => applyEdits(current, unsafeParts(current, root)));
  return safe ?? source.replace(LIVE_IN_PROSE, inert).replaceAll("[", "&#91;");
}

/** Safe Markdown in parts that each fit one message. */
export function slackParts(markdown: string): string[] {
  return splitMarkdown(markdown, MAX_MARKDOWN_CHARS - ROOM_FOR_ESCAPES_CHARS)
    .map(toSlack)
    .flatMap((part) => (part.length <= MAX_MARKDOWN_CHARS ? part : slackParts(part)));
}

function inert(match: string): string {
  if (match === "\\\\") return match;
  return match.endsWith("<") ? "&lt;" : match + BREAK;
}

/** Whatever no node claims is prose. */
function unsafeParts(source: string, root: Root): Edit[] {
  const edits: Edit[] = [];
  const claimed: Span[] = [];
  for (const node of descendants(root)) {
    const span = spanOf(node);
    const { start, end } = span;
    if (node.type === "code" || node.type === "inlineCode") {
      claimed.push(span);
    } else if (node.type === "html" && node.value.includes("`")) {
      // Once the tag is text, the next pass may find that this is code.
      claimed.push({ start: source.indexOf("`", start), end });
    } else if (node.type === "image" || node.type === "imageReference") {
      edits.push(imageAsLink(node, source));
    } else if (node.type === "link" || node.type === "definition") {
      const address = addressOf(node, source);
      if (WEB_ADDRESS.test(node.url) && !source.slice(address.start + 1, address.end).includes("<")) {
        claimed.push(address);
        edits.push(...editMatches(source, address, BROADCAST, () => "%40"));
      } else if (source[start] === "[") {
        // A target such as `!here` might become a token, and a relative one leads nowhere: show both as text.
        edits.push({ start, end: start, text: "\\" });
      }
    }
  }
  let done = 0;
  for (const next of [...claimed.sort((a, b) => a.start - b.start), { start: source.length, end: source.length }]) {
    edits.push(...editMatches(source, { start: done, end: next.start }, LIVE_IN_PROSE, inert));
    done = Math.max(done, next.end);
  }
  return edits;
}

/** The part of a link that follows its label, or all of a link that has none. */
function addressOf(node: Nodes, source: string): Span {
  const { start, end } = spanOf(node);
  if (source[start] !== "[") return { start, end };
  const label = "children" in node ? node.children.at(-1) : undefined;
  return { start: label ? spanOf(label).end : source.indexOf("]", start), end };
}
