import { decodeHTML } from "entities";
import fc from "fast-check";
import { marked } from "marked";
import { expect, test } from "vitest";
import { batchQuestion } from "../../src/github/batch-wording.ts";
import { safeMarkdown } from "../../src/github/safe-markdown.ts";

const PIECES =
  "| \\ ` $ * _ ~ [ ] ( ) ! <!-- --> <br> <b> & &amp; &#64; # @sam [^1] - a 田 ``` https://a.test/ www.a.test";
const piece = fc.constantFrom(...PIECES.split(" "), " ", "\n");
const text = fc.array(piece, { minLength: 1, maxLength: 12 }).map((pieces) => pieces.join(""));
const change = (number: number, title: string, comment: string) =>
  ({ number, title, comment, add: [], remove: [] }) as any;
const letters = (shown: string) => shown.replace(/[\s\u200B]/g, "");

test("whatever a title or a comment holds, the table keeps its shape and shows the whole comment", () => {
  const property = fc.property(text, text, (title, comment) => {
    const question = batchQuestion([change(1, title, `${comment} end`), change(2, "Next", "Last")], []);
    const html = marked.parse(safeMarkdown(question), { async: false });
    const cells = [...html.matchAll(/<td>(.*?)<\/td>/gs)].map(([, cell]) => decodeHTML(cell!.replace(/<[^>]*>/g, "")));
    expect(cells.slice(1).map(letters)).toEqual([letters(`${comment} end`), "#2Next", "Last"]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("200 issues fit, each with a long title, labels, a closure and a comment of its own", () => {
  const changes = Array.from({ length: 200 }, (_, n) => ({
    ...change(10_000 + n, "A long title. ".repeat(15), `${n}: ${"We cannot reproduce this. ".repeat(5)}`),
    add: ["bug", "needs-info"],
    remove: ["new"],
    close: "not_planned",
  }));
  expect(batchQuestion(changes, []).match(/^\| #/gm)).toHaveLength(200);
});
