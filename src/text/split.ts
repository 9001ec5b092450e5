import { normalizeLines } from "./markdown.ts";

/** Lines that belong together. If they must be parted, each later piece opens with `head` and each earlier ends with `foot`. */
type Block = { text: string; head: string; foot: string };

const FENCE = /^((?:[ \t>]|[-+*] |\d{1,9}[.)] ){0,40})(`{3,}(?=[^`]*$)|~{3,})(.*)/;
const TABLE_HEAD = /^[^|\n]*\|.*\n(?=.*-)[ \t|:-]+\n/;
const graphemes = new Intl.Segmenter();

/** Parts of at most `maxChars`, cut between blocks where possible. It reads lines, so any length is quick. */
export function splitMarkdown(markdown: string, maxChars: number): string[] {
  if (!(maxChars >= 2)) throw new RangeError(`A part needs room for at least 2 characters, not ${maxChars}.`);
  const parts: string[] = [];
  let part = "";
  for (const piece of blocksOf(normalizeLines(markdown)).flatMap((block) => piecesOf(block, maxChars))) {
    if (part.length + piece.length > maxChars) {
      parts.push(part);
      part = "";
    }
    part += piece;
  }
  return [...parts, part].filter((text) => text.trim() !== "");
}

/** The longest start of `text` within `maxChars` that ends between characters as a reader sees them. */
export function prefixWithin(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const boundary = graphemes.segment(text.slice(0, maxChars + 2)).containing(maxChars)?.index;
  // One character can outgrow the limit by piling up accents.
  return text.slice(0, boundary || maxChars).replace(/[\uD800-\uDBFF]$/, "");
}

function blocksOf(markdown: string): Block[] {
  const blocks: Block[] = [];
  let block: Block = { text: "", head: "", foot: "" };
  let closing: RegExp | undefined;
  function startBlock(head = "", foot = ""): void {
    blocks.push(block);
    block = { text: "", head, foot };
  }
  for (const line of markdown.split(/(?<=\n)/)) {
    const [, prefix = "", fence, info] = (!closing && FENCE.exec(line)) || [];
    if (fence) {
      const indent = prefix.replace(/[^>\t]/g, " ");
      // Deep indentation means a list, which a new part has to reopen or the fence would be literal.
      const reopened = prefix.replace(/^ {4,}/, (spaces) => "- ".repeat(spaces.length / 2).padEnd(spaces.length));
      startBlock(`${reopened}${fence}${info}\n`, `${indent}${fence}\n`);
      closing = new RegExp(`^[ \\t${prefix.includes(">") ? ">" : ""}]{0,${prefix.length + 3}}${fence}+\\s*$`);
    }
    block.text += line;
    if (!fence && (closing ? closing.test(line) : line.trim() === "")) {
      closing = undefined;
      startBlock();
    }
  }
  return [...blocks, block];
}

function piecesOf(block: Block, maxChars: number): string[] {
  if (block.text.length <= maxChars) return [block.text];
  const header = block.head || (TABLE_HEAD.exec(block.text.slice(0, maxChars / 2))?.[0] ?? "");
  const isCheap = header.length + block.foot.length + 2 <= maxChars / 2;
  const [head, foot] = isCheap ? [header, block.foot] : ["", ""];
  const pieces: string[] = [];
  let rest = block.text;
  let opening = "";
  while (opening.length + rest.length > maxChars) {
    const room = prefixWithin(rest, maxChars - opening.length - (foot ? foot.length + 1 : 0));
    const lineEnd = room.lastIndexOf("\n") + 1;
    const cut = lineEnd > (opening ? 0 : head.length) ? lineEnd : room.lastIndexOf(" ") + 1;
    const taken = cut > (opening ? 0 : head.length) ? room.slice(0, cut) : room;
    pieces.push(opening + taken + (foot && !taken.endsWith("\n") ? "\n" : "") + foot);
    rest = rest.slice(taken.length);
    opening = head;
  }
  return [...pieces, opening + rest];
}
