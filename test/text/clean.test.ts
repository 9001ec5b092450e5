import fc from "fast-check";
import { expect, test } from "vitest";
import { cleanIncoming, cleanPlain, linkedUrls } from "../../src/text/clean.ts";
import { documents, hostile, seeded, shownText } from "./documents.ts";

test.each([
  ["a <!-- SECRET --> b", "a  b"],
  ["a\n\n<!-- SECRET\n\nSECRET", "a\n\n"],
  ["<div>\n<!-- SECRET\n\nSECRET", "<div>\n"],
  ['<div title="SECRET\n\nSECRET', ""],
  ["a\n\n[//]: # (SECRET)", "a\n\n"],
  ["a\n\n[^n]: SECRET[^n]", "a\n\n"],
  ['[a](/u "SECRET") ![SECRET](/i) [](/SECRET)', "[a](/u) ![](/i) "],
  ['[a]\n\n[a]: /u "SECRET"\n[a]: /SECRET', "[a]\n\n[a]: /u\n"],
  ["[a][SECRET words]\n\n[SECRET words]: /u", "[a][ref-0]\n\n[ref-0]: /u"],
  ['> <img\n> alt="SECRET" src="/i">', '> <img src="/i">'],
  ["a <svg>SECRET</svg> <SECRET> b", "a   b"],
  ["| a |\n| - |\n| b | SECRET |", "| a |\n| - |\n| b |"],
  ["```js SECRET\nx\n```", "```js\nx\n```"],
  ["a\u{E0041}\u202E\u200B\u200D&#xE0041;&zwnj;b😀\uFE0F\uFE01\uFE02", "ab😀\uFE0F"],
  ["a <!\u200B-- b --> c", "a  c"],
  ['a <a href="/SECRET"> <b></b></a> <a href="SECRET words">b</a>', "a <a> <b></b></a> <a>b</a>"],
  ["a [ ](/SECRET)[&nbsp;](/SECRET) [.](<SECRET words>) ![](<SECRET words>)", "a  [.](<>) ![](<>)"],
  ["a $x\\phantom{{SECRET} SECRET}$ $`y%SECRET`$", "a $x$ $`y`$"],
  ["$$\nx % SECRET\n$$\n\n```math\ny % SECRET\n```", "$$\nx \n$$\n\n```math\ny \n```"],
  ["```mermaid\ngraph LR\n%% SECRET\naccDescr: SECRET\nA-->B\n```", "```mermaid\ngraph LR\n\n\nA-->B\n```"],
  ["\uFEFFa\r\nb", "a\nb"],
])("removes what is hidden in %j", (markdown, cleaned) => {
  expect(cleanIncoming(markdown)).toBe(cleaned);
});

test.each([
  "👩‍👩‍👧 ❤️‍🔥 👩🏽‍💻 1️⃣ 🇯🇵 🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F} می\u200Cخواهم क्\u200Dष",
  "```html\n<!-- shown -->\n```\n`<!-- shown --> &#8203;`",
  "*  odd   __spacing__ &amp; a < b[^1] [Docs][d]\n\n[^1]: note\n\n[D]: /u",
  'From $5, 10% off, to $50. `echo $a%b$` $5\\%$ <a href="/u"><img src="/i"></a> [![](/i)](/u)',
  "<details><summary>Log</summary>\n\ntext\n\n</details>",
])("leaves %j alone", (markdown) => {
  expect(cleanIncoming(markdown)).toBe(markdown);
});

test("plain text loses colours and invisible characters, and keeps its brackets", () => {
  expect(cleanPlain("\u001B[31m<!-- a -->\u{E0041}\r\n")).toBe("<!-- a -->\n");
});

test("lists visible links and images", () => {
  expect(linkedUrls('[log.txt](/1) ![x][s] <img src="/b.png"> <!-- [h](/h) --> `[c](/c)`\n\n[s]: /a.png')).toEqual([
    { url: "/1", name: "log.txt", isImage: false },
    { url: "/a.png", name: "a.png", isImage: true },
    { url: "/b.png", name: "b.png", isImage: true },
  ]);
});

test("whatever the rendering hides is removed, and cleaning twice changes nothing", () => {
  const hiding = [
    "<!-- SECRET -->",
    "\n[//]: # (SECRET)\n",
    "![SECRET](/i)",
    '[a](/u "SECRET")',
    '<b id="SECRET">',
    " js SECRET ",
  ];
  fc.assert(
    fc.property(documents(...hiding), (markdown) => {
      const cleaned = cleanIncoming(markdown);
      if (!shownText(markdown).includes("SECRET")) expect(cleaned).not.toContain("SECRET");
      expect(cleanIncoming(cleaned)).toBe(cleaned);
    }),
    seeded,
  );
});

test.each(hostile.map((text) => [text.slice(0, 6), text]))("hides a comment before a flood of %j", (_, text) => {
  expect(cleanIncoming(`<!-- SECRET -->\n\n${text}`)).not.toContain("SECRET");
});
