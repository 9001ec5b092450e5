import fc from "fast-check";
import { micromark } from "micromark";
import { gfm, gfmHtml } from "micromark-extension-gfm";
import { parseFragment } from "parse5";

export const seeded = { seed: 7, numRuns: 400 };

const SYNTAX = [
  ...["\n", "\n", "\n\n", "\n\n", " ", "    ", "> ", "- ", "# ", "```", "\n```\n", "~~~", "`", "*", "_", "\\"],
  ...[
    "[",
    "]",
    "!",
    "<",
    ">",
    "|",
    "&",
    "word",
    "\n| a |\n| - |\n",
    "<div>",
    "</div>",
    "<!--",
    "-->",
    "\u200B",
    "👩‍💻",
  ],
];

export function documents(...extra: string[]) {
  const piece = fc.oneof(fc.constantFrom(...SYNTAX), fc.constantFrom(...SYNTAX, ...extra, ...extra));
  return fc.array(piece, { maxLength: 20, size: "max" }).map((pieces) => pieces.join(""));
}

export function render(markdown: string) {
  return micromark(markdown, { allowDangerousHtml: true, extensions: [gfm()], htmlExtensions: [gfmHtml()] });
}

/** The text that a browser would show, leaving out the given elements. */
export function shownText(markdown: string, except: string[] = []) {
  const textOf = (node: any): string =>
    except.includes(node.nodeName) ? " " : (node.value ?? node.childNodes?.map(textOf).join("") ?? "");
  return textOf(parseFragment(render(markdown)));
}

const SIZE = 65_536;
export const hostile = [
  "> ",
  "- ",
  "[",
  "![a](",
  "*a ",
  "`a ``",
  "<a ",
  "<!--",
  "&#8203;",
  " ",
  "\n",
  "@",
  "fix ",
  "\u0301",
].map((unit) => unit.repeat(SIZE / unit.length));
