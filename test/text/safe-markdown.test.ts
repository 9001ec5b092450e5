import fc from "fast-check";
import { expect, test } from "vitest";
import { safeLine, safeMarkdown, safeParts } from "../../src/github/safe-markdown.ts";
import { documents, hostile, render, seeded, shownText } from "./documents.ts";

const TRIGGERS = [
  ...["@someone", "\\@org/team", "&#64;someone", "@&#115;omeone", "&commat;someone", "![a](https://example.com/i)"],
  ...["![r]", "\n\n[r]: https://example.com/i\n\n", '<img src="https://example.com/i">', "<details>", "\n```mermaid\n"],
  ...["<!-- cord:status -->", "\n/cord stop", "\n/close\n", " Fixes #1", " closes: a/b#1", " f&#105;x **GH-1**"],
  ...[" resolved https://github.com/a/b/issues/1", " https://example.com/", "$\\unicode{a}$"],
];

function expectHarmless(safe: string) {
  const html = render(`${safe}\n\nAppended`);
  expect(html).not.toMatch(/<img|<details|<div|<!--|language-mermaid/);
  expect(html).toContain("<p>Appended</p>");
  expect(safe).not.toMatch(/<!--\s*cord:|^\s*\/(cord|close)\s/m);
  expect(shownText(safe, ["code", "a"])).not.toMatch(
    /(?<!\w)@\w|\b(fix|fixes|closes|resolved):? (#1|a\/b#1|GH-1)|\$\\unicode/i,
  );
}

test.each(TRIGGERS)("disarms %j", (text) => {
  expectHarmless(safeMarkdown(text));
  expect(safeMarkdown(text)).not.toContain("```text\n```");
});

test.each([
  "# Title\n\nSee #12, **this** fix and [docs](https://example.com/@a) or https://example.com/@a, me@example.com.",
  "| a | b |\n| - | - |\n| `@x` | 1<br>2 |\n\n- [ ] a < b\n",
  "```ts\n@Injectable() // fixes #1\n/usr/bin/env <img>\n```",
])("leaves %j alone", (text) => {
  expect(safeMarkdown(text)).toBe(text);
});

test("an image becomes a link, a closing keyword is broken, and an open fence is closed", () => {
  expect(safeMarkdown("![chart](/c) fixes https://github.com/a/b/issues/1\n````js\nx")).toBe(
    "[chart](/c) f\u200Bixes https://github.com/a/b/issues/1\n````js\nx\n````",
  );
});

test("any text is harmless whole, in parts and as a line", () => {
  fc.assert(
    fc.property(documents(...TRIGGERS), (text) => {
      expectHarmless(safeMarkdown(text));
      for (const part of [...safeParts(text, 80), safeLine(text, 80)]) {
        expect(part.length).toBeLessThanOrEqual(80);
        expectHarmless(part);
      }
    }),
    seeded,
  );
}, 30_000);

test("a line reads as it was written", () => {
  const text = "# a|b *c* `d` [e](f) <g> snake_case &amp; \\";
  expect(shownText(safeLine(`${text}\n`, 100))).toBe(text);
  expect(safeLine("👩‍💻👩‍💻👩‍💻", 12)).toBe("👩‍💻👩‍💻…");
});

test.each([70_000, 500_000])(
  "all of a result of %i characters can be read",
  (length) => {
    const section =
      "## Finding\n\nThe **orders** endpoint nests `items` deeply, and clients fetch it often.\n\n```js\nrun();\n```\n\n";
    const result = section.repeat(length / section.length + 1);
    const parts = safeParts(result, 65_000);
    expect(Math.max(...parts.map((part) => part.length))).toBeLessThanOrEqual(65_000);
    expect(parts.join("")).toBe(result);
  },
  30_000,
);

test.each(hostile.map((text) => [text.slice(0, 6), text]))(
  "mentions nobody before a flood of %j",
  (_, text) => {
    expect(safeParts(`@someone\n\n${text}`, 65_000)[0]).toMatch(/^(```text\n|@\u200B)/);
  },
  30_000,
);
