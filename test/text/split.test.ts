import fc from "fast-check";
import { expect, test } from "vitest";
import { splitMarkdown } from "../../src/text/split.ts";
import { documents, seeded, shownText } from "./documents.ts";

test("keeps a code block whole when it fits", () => {
  expect(splitMarkdown("Some words.\n\n```\na\n\nb\n```\n", 20)).toEqual(["Some words.\n\n", "```\na\n\nb\n```\n"]);
});

test.each([
  ["", ""],
  ["> ", "> "],
  ["- ", "  "],
  ["- a\n  - b\n    ", "    "],
])("closes and reopens a long code block after %j", (opening, indent) => {
  const parts = splitMarkdown(`${opening}\`\`\`js\n${`${indent}code();\n`.repeat(40)}${indent}\`\`\`\n`, 80);
  expect(parts.join("").match(/code\(\);/g)).toHaveLength(40);
  for (const part of parts) expect(shownText(part, ["pre"])).not.toMatch(/code|`/);
});

test("repeats a table's header", () => {
  const parts = splitMarkdown(`| h |\n| - |\n${"| row |\n".repeat(20)}`, 60);
  expect(parts.length).toBeGreaterThan(2);
  for (const part of parts) expect(part).toMatch(/^\| h \|\n\| - \|\n\| row/);
});

test("parts fit, and lose or break no character", () => {
  fc.assert(
    fc.property(documents("é", "🇯🇵", "xyzxyzxyzxyzxyzxyz"), fc.integer({ min: 12, max: 60 }), (markdown, maxChars) => {
      const parts = splitMarkdown(markdown, maxChars);
      const content = (text: string) => text.match(/👩‍💻|🇯🇵|[éxyz]/gu) ?? [];
      for (const part of parts) expect(part.length).toBeLessThanOrEqual(maxChars);
      // A fence's opening line and a table's header are repeated.
      if (/```|~~~|\|/.test(markdown))
        expect(parts.flatMap(content).length).toBeGreaterThanOrEqual(content(markdown).length);
      else expect(parts.flatMap(content)).toEqual(content(markdown));
    }),
    seeded,
  );
});
