import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fromSlack } from "../../src/slack/markup.ts";
import { escapeText, slackParts, toSlack } from "../../src/slack/safe-markdown.ts";
import { descendants, parseMarkdown } from "../../src/text/markdown.ts";

const runs = { seed: 5, numRuns: 500 };
const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 25 }).map((parts) => parts.join(""));
const visible = (text) => text.replaceAll("\u200B", "·");

describe("from Slack", () => {
  test.each([
    ["a &lt; b &amp;&amp; &amp;lt;", "a < b && &lt;"],
    ["&lt;@U1&gt;", "<@U1>"],
    ["<https://example.com/?a=1&amp;b=2>", "https://example.com/?a=1&b=2"],
    ["<https://example.com/a_(b)|the [draft]>", "[the \\[draft\\]](https://example.com/a_\\(b\\))"],
    ["edit <http://README.md|README.md>", "edit README.md"],
    ["<mailto:team@example.com|team@example.com>", "team@example.com"],
    ["<@U1> <@U2|old> <@U3> <#C1|> <#C2|ops>", "@maintainer @old @U3 #general #ops"],
    ["<!here> <!channel|channel> <!subteam^S1|@oncall>", "@here @channel @oncall"],
    ["<!date^1392734382^{date}|18 February>", "18 February"],
    ["&gt; Which one?\n&gt; A or B\nB", "> Which one?\n> A or B\n\nB"],
    ["&gt; Use `a`?\nyes", "> Use `a`?\n\nyes"],
    ["run ```&gt; a\n  b``` twice", "run\n\n```\n> a\n  b\n```\n\ntwice"],
    ["```\ncurl <https://example.com|docs>\n```", "```\ncurl docs\n```"],
  ])("%j", (text, markdown) => {
    expect(fromSlack(text, new Map(Object.entries({ U1: "maintainer", C1: "general" })))).toBe(markdown);
  });

  test("escaped text comes back as it was", () => {
    const line = textOf("&", "<", ">", "amp;", "lt;", "&gt;", "<!here>", "|", " ", "é");
    const check = (text) => fromSlack(escapeText(text)) === text.trim();
    fc.assert(fc.property(line, check), runs);
  });
});

describe("to Slack", () => {
  test.each([
    "# Title\n\n> **Bold** & [a link](https://example.com/@scope/x?a=1&b=2), <https://example.com>, a@example.com",
    "```html\n<!DOCTYPE html><b>&amp;</b> @channel ![x](y)\n```\n\n`a < b`",
    "| a | b |\n|---|---|\n| 1 | 2 |",
  ])("leaves %j alone", (markdown) => {
    expect(toSlack(markdown)).toBe(markdown);
  });

  test.each([
    ["<!here> <@U1>", "&lt;·!here> &lt;·@·U1>"],
    ["@channel &#64;here", "@·channel &#64;·here"],
    ["`<!channel>`", "`<·!channel>`"],
    ["[all](!here)", "\\[all](!here)"],
    ["![chart](https://example.com/a.png)", "[chart](https://example.com/a.png)"],
    ["List<T> or \\<T>", "List&lt;T> or &lt;T>"],
    ["<details>\n```\na < b\n```", "&lt;details>\n```\na < b\n```"],
  ])("makes %j safe", (markdown, safe) => {
    expect(visible(toSlack(markdown))).toBe(safe);
  });

  test("plain text pings nobody", () => {
    expect(visible(escapeText("<!here> & @channel"))).toBe("&lt;!here&gt; &amp; @·channel");
  });

  function expectHarmless(markdown) {
    expect(markdown).not.toMatch(/<(@\w|!(here|channel|subteam))/);
    const root = parseMarkdown(markdown);
    for (const node of descendants(
      root,
      (each) => each.type !== "link" || markdown[each.position.start.offset] === "[",
    )) {
      expect(["image", "imageReference", "html"]).not.toContain(node.type);
      if (node.url !== undefined) expect(node.url).toMatch(/^(https?:\/\/|mailto:)/);
      if (node.type === "text") expect(node.value).not.toMatch(/(?<![a-z\d])@(here|channel)/i);
    }
  }

  test("no mix of markup pings or loads anything", () => {
    const hostile = textOf(
      ...[
        "<",
        ">",
        "@",
        "!",
        "here",
        "U1",
        "<!here>",
        "<@U1>",
        "<!subteam^S1>",
        "@channel",
        "&lt;",
        "&#64;",
        "&#104;ere",
      ],
      ...["`", "```", "\n", "\n\n", "    ", " ", "\\", "|", "*", "> ", "- ", "[", "]", "](", ")", "![", "[x]", "[x]: "],
      ...["https://example.com/", "<div>", "<img src=x>", "![a](https://example.com/a.png)"],
    );
    fc.assert(
      fc.property(hostile, (markdown) => expectHarmless(toSlack(markdown))),
      runs,
    );
  });

  test("text too tangled to parse is still made safe", () => {
    expect(visible(toSlack(`${"> ".repeat(60)}![a](b) @here`))).toContain("!&#91;a](b) @·here");
  });

  test.each([
    ["prose", "word ".repeat(2600)],
    ["text that grows when escaped", "word <<<< @here ".repeat(1500)],
    ["code", `\`\`\`\n${"word <!here> @channel\n".repeat(1500)}\`\`\``],
    ["one long code span", `\`${"word @here ![a](b) ".repeat(700)}\``],
  ])("long %s is split, and all of it can be read", (_, markdown) => {
    const parts = slackParts(markdown);
    expect(Math.max(...parts.map((part) => part.length))).toBeLessThanOrEqual(12_000);
    expect(parts.join("").match(/word/g)).toEqual(markdown.match(/word/g));
    parts.forEach(expectHarmless);
  });
});
