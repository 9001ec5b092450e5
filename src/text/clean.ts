import { stripVTControlCharacters } from "node:util";
import { decodeHTML } from "entities";
import type { Definition, Nodes, Root } from "mdast";
import { addressOf, hiddenHtml, readMarkup } from "./html.ts";
import {
  applyEdits,
  descendants,
  type Edit,
  editMatches,
  normalizeLines,
  parseMarkdown,
  settle,
  spanOf,
} from "./markdown.ts";

export type LinkedUrl = { url: string; name: string; isImage: boolean };

const TOO_TANGLED = "(The rest was left out: its Markdown is too tangled to check for hidden text.)";
const CAN_HIDE = /[<[|&$]|```|~~~/;
/** Mathematics between dollar signs, and inline code so that dollars inside it are passed over. */
const MATHS_OR_CODE = /\\.|\$\$(?:\\[\s\S]|[^$\\])+\$\$|\$(?!\s)(?:\\.|[^$\\\n])+(?<!\s)\$(?!\w)|`[^`]+`/g;
/** A comment, or a phantom and the rest of its formula. */
const HIDDEN_IN_MATHS = /(?<!\\)%[^\n$`]*|\\[hv]?phantom(?:\\[\s\S]|[^$`\\])*/g;
const HIDDEN_IN_MERMAID = /%%\{[^%]*\}%%|%%.*|\bacc(?:Title|Descr) *(?::.*|\{[^{}]*\})/g;
const INVISIBLE = /(?:(?![\t\n])[\p{Default_Ignorable_Code_Point}\p{Cc}\uFFF9-\uFFFB])+/gu;

/** Invisible characters that spell something: what comes before them, and the start of the run to keep. */
const MEANINGFUL: [before: RegExp, kept: RegExp][] = [
  // The flags of England, Scotland and Wales.
  [/🏴$/u, new RegExp(`^(?:${["gbeng", "gbsct", "gbwls"].map(asTags).join("|")})\u{E007F}`, "u")],
  [/[\p{Extended_Pictographic}\p{Emoji_Modifier}]$/u, /^\uFE0F?\u200D(?=\p{Extended_Pictographic})|^[\uFE0E\uFE0F]/u],
  [/[\d#*]$/, /^\uFE0F(?=\u20E3)/],
  [/\p{sc=Han}$/u, /^\p{Variation_Selector}/u],
  [/\p{sc=Mongolian}$/u, /^[\u180B-\u180F]/],
  [/[\p{sc=Thai}\p{sc=Khmer}\p{sc=Lao}\p{sc=Myanmar}]$/u, /^\u200B/],
  // Joiners and direction marks, in the scripts from Hebrew to Khmer.
  [/[\u0590-\u109F\u1780-\u18AF]$/, /^[\u200C-\u200F\u061C]/],
];

/** For titles, logs and other text that is not Markdown. */
export function cleanPlain(text: string): string {
  return withoutInvisible(stripVTControlCharacters(normalizeLines(text)));
}

/** Removes what a reader of the rendered Markdown cannot see, and leaves the rest as it was typed. */
export function cleanIncoming(markdown: string): string {
  const source = normalizeLines(markdown);
  if (!CAN_HIDE.test(withoutInvisible(source))) return withoutInvisible(source);
  // Structure is read first: dropping an invisible character can turn a hidden comment into visible code.
  const cleaned = settle(source, (text, root) => withoutInvisible(applyEdits(text, hiddenParts(text, root))));
  return cleaned ?? `${withoutInvisible(source).split(CAN_HIDE, 1)[0]}\n\n${TOO_TANGLED}`;
}

/** The images and links that a reader can see, each address once. */
export function linkedUrls(markdown: string): LinkedUrl[] {
  const source = cleanIncoming(markdown);
  const root = parseMarkdown(source);
  const nodes = root ? descendants(root) : [];
  const definitions = firstDefinitions(nodes);
  const links = nodes.flatMap((node) => {
    if (!/^(?:link|image)/.test(node.type)) return [];
    const url = "url" in node ? node.url : "identifier" in node ? definitions.get(node.identifier)?.url : undefined;
    const name = descendants(node).map((part) => ("value" in part ? part.value : ""));
    return url ? [{ url, name: name.join(""), isImage: node.type.startsWith("image") }] : [];
  });
  for (const markup of readMarkup(source, nodes)) {
    const url = addressOf(markup)?.value;
    if (url) links.push({ url, name: "", isImage: markup.name === "img" });
  }
  const byUrl = new Map<string, LinkedUrl>();
  for (const { url, name, isImage } of links) {
    const seen = byUrl.get(url);
    byUrl.set(url, { url, name: seen?.name || name, isImage: seen?.isImage || isImage });
  }
  return [...byUrl.values()].map((link) => ({
    ...link,
    name: link.name || (link.url.split(/[?#]/, 1)[0]?.split("/").at(-1) ?? ""),
  }));
}

function asTags(code: string): string {
  return code.replace(/./g, (letter) => String.fromCodePoint(0xe0000 + letter.charCodeAt(0)));
}

function withoutInvisible(text: string): string {
  return text.replace(INVISIBLE, (run, at: number) => {
    const before = text.slice(Math.max(0, at - 2), at);
    const ahead = text.slice(at, at + run.length + 2);
    return MEANINGFUL.find(([context]) => context.test(before))?.[1].exec(ahead)?.[0] ?? "";
  });
}

function firstDefinitions(nodes: Nodes[]): Map<string, Definition> {
  const definitions = nodes.filter((node) => node.type === "definition");
  return new Map(definitions.reverse().map((node) => [node.identifier, node]));
}

/** The nodes that render: a footnote does only when something that renders refers to it. */
function shownNodes(root: Root, all: Nodes[]): Set<Nodes> {
  const footnotes = all.filter((node) => node.type === "footnoteDefinition");
  const unseen = new Map(footnotes.reverse().map((node) => [node.identifier, node]));
  const shown = new Set<Nodes>();
  function show(top: Nodes): void {
    for (const node of descendants(top, (inner) => inner === top || inner.type !== "footnoteDefinition")) {
      if (node === top || !/definition$/i.test(node.type)) shown.add(node);
    }
  }
  show(root);
  const definitions = firstDefinitions(all);
  for (const node of shown) {
    if (node.type === "footnoteReference") {
      const footnote = unseen.get(node.identifier);
      unseen.delete(node.identifier);
      if (footnote) show(footnote);
    } else if (node.type === "linkReference" || node.type === "imageReference") {
      shown.add(definitions.get(node.identifier) ?? node);
    }
  }
  return shown;
}

function hiddenParts(source: string, root: Root): Edit[] {
  const all = descendants(root);
  const shown = shownNodes(root, all);
  // A reference's label is never shown, so one long enough to carry a message is replaced.
  const labels = new Map<string, string>();
  for (const node of shown) {
    const hidesLabel =
      node.type === "imageReference" || (node.type === "linkReference" && node.referenceType === "full");
    if (hidesLabel && !/^[\w.-]{1,20}$/.test(node.identifier)) labels.set(node.identifier, `ref-${spanOf(node).start}`);
  }
  const edits = all.flatMap((node) =>
    shown.has(node) ? hiddenIn(node, source, labels) : [{ ...spanOf(node), text: "" }],
  );
  return [...edits, ...hiddenHtml(source, all)];
}

function hiddenIn(node: Nodes, source: string, labels: Map<string, string>): Edit[] {
  const { start, end } = spanOf(node);
  function replaceFrom(from: number, text: string): Edit[] {
    return [{ start: from, end, text }];
  }
  const hidesWords = "url" in node && (Boolean(node.title) || /\s/.test(node.url));
  switch (node.type) {
    case "paragraph":
    case "heading":
    case "tableCell":
      return editMatches(source, { start, end }, MATHS_OR_CODE, (match) =>
        match.startsWith("$") ? match.replace(HIDDEN_IN_MATHS, "") : match,
      );
    case "text":
    case "html":
      return editMatches(source, { start, end }, /\\[\\&]|&#?\w+;?/g, revealEntity);
    case "image":
      return node.alt || hidesWords ? replaceFrom(start, `![](${destination(node.url)})`) : [];
    case "imageReference":
      return replaceFrom(start, `![][${labels.get(node.identifier) ?? node.label}]`);
    case "link":
    case "linkReference": {
      const last = node.children.at(-1);
      if (!last || !descendants(node).some(isVisible)) return replaceFrom(start, "");
      if (node.type === "link") return hidesWords ? replaceFrom(spanOf(last).end, `](${destination(node.url)})`) : [];
      return labels.has(node.identifier) ? replaceFrom(spanOf(last).end, `][${labels.get(node.identifier)}]`) : [];
    }
    case "definition": {
      const label = labels.get(node.identifier);
      return hidesWords || label ? replaceFrom(start, `[${label ?? node.identifier}]: ${destination(node.url)}`) : [];
    }
    case "code": {
      const [opening = "", kept = ""] = /^( *[`~]+[ \t]*[\w+#.-]{0,30}).*/.exec(source.slice(start, end)) ?? [];
      if (!node.lang) return [];
      const hidden = { math: HIDDEN_IN_MATHS, mermaid: HIDDEN_IN_MERMAID }[node.lang.toLowerCase()];
      const inside = hidden instanceof RegExp ? editMatches(source, { start, end }, hidden, () => "") : [];
      return [{ start, end: start + opening.length, text: kept }, ...inside];
    }
    case "table":
      return node.children.flatMap((row) => {
        const extra = row.children[node.align?.length ?? 0];
        return extra ? [{ start: spanOf(extra).start, end: spanOf(row).end, text: "|" }] : [];
      });
    default:
      return [];
  }
}

function isVisible(node: Nodes): boolean {
  if (node.type === "html") return /^<img/i.test(node.value);
  return node.type.startsWith("image") || ("value" in node && node.value.trim() !== "");
}

/** An entity for an invisible character becomes that character, to be judged like any other. */
function revealEntity(entity: string): string {
  const character = decodeHTML(entity);
  return character.replace(INVISIBLE, "") === "" ? character : entity;
}

/** An address with spaces in it is a message. */
function destination(url: string): string {
  return /^\S+$/.test(url) ? url.replace(/[<>\\]/g, encodeURIComponent).replace(/[()]/g, "\\$&") : "<>";
}
