import { createContext, Script } from "node:vm";
import type { Image, ImageReference, Nodes, Root } from "mdast";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";

export type Span = { start: number; end: number };
export type Edit = Span & { text: string };

/** A zero-width space: the text reads the same, but services and other bots no longer recognise it. */
export const BREAK = "\u200B";

const MAX_DELIMITERS_PER_BLOCK = 6000;
const MAX_PASSES = 6;
const PARSE_TIMEOUT_MS = 3000;
const DEEP_NESTING = /^(?:[ \t]*(?:>|[-+*][ \t]|\d{1,9}[.)][ \t])){50}/m;
const BLOCK_START = /\n(?=\n| {0,8}(?:[-+*] |\d{1,9}\. |\|))/;
const DELIMITER = /[*~[\]]|<[!?]|(?<![a-z\d])_|_(?![a-z\d])/gi;

const options = {
  extensions: [gfm()],
  // GFM's transforms make nodes that have no source position.
  mdastExtensions: gfmFromMarkdown().map((extension) => ({ ...extension, transforms: [] })),
};
const watchdog = { script: new Script("run()"), context: createContext() };

/** Undefined for text that would stall the parser, which is quadratic on some shapes. */
export function parseMarkdown(source: string): Root | undefined {
  const blocks = source.replace(/^```[\s\S]*?^```/gm, "").split(BLOCK_START);
  const isDense = (block: string): boolean => (block.match(DELIMITER)?.length ?? 0) > MAX_DELIMITERS_PER_BLOCK;
  if (DEEP_NESTING.test(source) || blocks.some(isDense)) return undefined;
  // The checks above catch known shapes at once. Only a script's timeout can interrupt the rest.
  watchdog.context.run = (): Root => fromMarkdown(source, options);
  try {
    return watchdog.script.runInContext(watchdog.context, { timeout: PARSE_TIMEOUT_MS });
  } catch {
    return undefined;
  }
}

/** Every node in source order, without recursion. `enter` says whether to look inside a node. */
export function descendants(root: Nodes, enter: (node: Nodes) => boolean = () => true): Nodes[] {
  const found: Nodes[] = [];
  const stack = [root];
  for (let node = stack.pop(); node; node = stack.pop()) {
    found.push(node);
    if ("children" in node && enter(node)) for (const child of node.children.toReversed()) stack.push(child);
  }
  return found;
}

export function spanOf(node: Nodes): Span {
  return { start: node.position?.start.offset ?? 0, end: node.position?.end.offset ?? 0 };
}

export function editMatches(source: string, span: Span, pattern: RegExp, change: (match: string) => string): Edit[] {
  return [...source.slice(span.start, span.end).matchAll(pattern)].flatMap(({ 0: match, index }) => {
    const text = change(match);
    return text === match ? [] : [{ start: span.start + index, end: span.start + index + match.length, text }];
  });
}

export function imageAsLink(node: Image | ImageReference, source: string): Edit {
  const { start } = spanOf(node);
  return { start, end: start + 2, text: `${source[start - 1] === "!" ? BREAK : ""}[${node.alt ? "" : "image"}` };
}

/** Where edits overlap, the earlier one's text stands for both. */
export function applyEdits(source: string, edits: Edit[]): string {
  let result = "";
  let done = 0;
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    if (start >= done) result += source.slice(done, start) + text;
    done = Math.max(done, end);
  }
  return result + source.slice(done);
}

/** Rewrites until nothing changes, since one edit can alter how its neighbours parse. Undefined if it never settles. */
export function settle(source: string, rewrite: (source: string, root: Root) => string): string | undefined {
  let current = source;
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const root = parseMarkdown(current);
    if (!root) return undefined;
    const next = rewrite(current, root);
    if (next === current) return current;
    current = next;
  }
  return undefined;
}

/** Drops a byte order mark and makes every line end in a line feed. */
export function normalizeLines(text: string): string {
  return text.replace(/^\uFEFF+/, "").replace(/\r\n?/g, "\n");
}
