import { escapeAttribute } from "entities";
import type { Nodes } from "mdast";
import { ErrorCodes, type Token, Tokenizer } from "parse5";
import { type Edit, type Span, spanOf } from "./markdown.ts";

type Markup = Span & { kind: "open" | "close" | "comment"; name: string; attributes: Token.Attribute[] };

const SHOWN = new Set(
  `a abbr b bdo blockquote br caption cite code dd del details dfn div dl dt em figcaption figure h1 h2 h3 h4 h5 h6
  hr i img ins kbd li mark ol p picture pre q rt ruby s samp small span strike strong sub summary sup table tbody
  td tfoot th thead time tr tt ul var wbr`.split(/\s+/),
);
const CONTENT_HIDDEN = /^(?:audio|iframe|math|noembed|noframes|noscript|rp|script|style|svg|template|video)$/;
/** What follows the opening tag of a link that shows nothing. */
const BLANK_LABEL = /^(?:\s|&\w*sp;|&#\w+;|<(?!img|\/?a\b)[^<>]*>)*(?:<\/?a\b|$)/i;

/** The tags and comments of a document's raw HTML, read as one stream because they can span Markdown nodes. */
export function readMarkup(source: string, nodes: Nodes[]): Markup[] {
  const html = htmlOnly(source, nodes);
  const found: Markup[] = [];
  function add(kind: Markup["kind"], { location }: Token.Token, name = "", attributes: Token.Attribute[] = []): void {
    found.push({ kind, name, attributes, start: location?.startOffset ?? 0, end: location?.endOffset ?? 0 });
  }
  function ignore(): void {}
  new Tokenizer(
    { sourceCodeLocationInfo: true },
    {
      onStartTag: (tag) => add("open", tag, tag.tagName, tag.attrs),
      onEndTag: (tag) => add("close", tag, tag.tagName, tag.attrs),
      onComment: (comment) => add("comment", comment),
      onDoctype: (doctype) => add("comment", doctype),
      onParseError: ({ code }) => {
        if (code !== ErrorCodes.eofInTag) return;
        const from = found.at(-1)?.end ?? 0;
        const start = from + html.slice(from).search(/<\/?[a-z]/i);
        found.push({ kind: "comment", name: "", attributes: [], start, end: html.length });
      },
      onCharacter: ignore,
      onNullCharacter: ignore,
      onWhitespaceCharacter: ignore,
      onEof: ignore,
    },
  ).write(html, true);
  return found;
}

/** The source with all but its raw HTML blanked, quote marks included, so that offsets still agree. */
function htmlOnly(source: string, nodes: Nodes[]): string {
  let html = "";
  for (const node of nodes) {
    if (node.type !== "html") continue;
    const { start, end } = spanOf(node);
    const widths = source.slice(start, end).split("\n");
    const lines = node.value.split("\n").map((line, index) => line.trimStart().padStart(widths[index]?.length ?? 0));
    html += " ".repeat(Math.max(0, start - html.length)) + lines.join("\n");
  }
  return html.padEnd(source.length);
}

/** The one attribute worth keeping: where a link or an image points. */
export function addressOf({ kind, name, attributes }: Markup): Token.Attribute | undefined {
  const wanted = name === "a" ? "href" : name === "img" ? "src" : undefined;
  return kind === "open" ? attributes.find((attribute) => attribute.name === wanted) : undefined;
}

export function hiddenHtml(source: string, nodes: Nodes[]): Edit[] {
  const edits: Edit[] = [];
  let hiding: { name: string; depth: number; edit: Edit } | undefined;
  for (const markup of readMarkup(source, nodes)) {
    const { kind, name, start, end } = markup;
    if (hiding) {
      if (name === hiding.name) hiding.depth += kind === "open" ? 1 : -1;
      if (hiding.depth > 0) continue;
      hiding.edit.end = end;
      hiding = undefined;
    } else if (kind === "open" && CONTENT_HIDDEN.test(name)) {
      hiding = { name, depth: 1, edit: { start, end: source.length, text: "" } };
      edits.push(hiding.edit);
    } else if (!SHOWN.has(name)) {
      edits.push({ start, end, text: "" });
    } else if (markup.attributes.length > 0) {
      const address = addressOf(markup);
      const isShown = address && !/\s/.test(address.value) && !(name === "a" && BLANK_LABEL.test(source.slice(end)));
      const attribute = isShown ? ` ${address.name}="${escapeAttribute(address.value)}"` : "";
      edits.push({ start, end, text: `<${kind === "close" ? "/" : ""}${name}${attribute}>` });
    }
  }
  return edits;
}
