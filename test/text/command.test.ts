import fc from "fast-check";
import { expect, test } from "vitest";
import { parseCommand, parseCommandText } from "../../src/text/command.ts";
import { ownWords } from "../../src/text/own-words.ts";
import { documents, seeded, shownText } from "./documents.ts";

test.each([
  ["/cord", { kind: "help" }],
  ["  /CORD   Status. ", { kind: "status" }],
  ["Thanks.\r\n/cord stop\r\n\r\nWe are done.", { kind: "stop" }],
  ["/cord retry `audit`", { kind: "retry", node: "audit" }],
  ["/cord stop now", { kind: "stop", node: "now", text: "stop now" }],
  ["/cord budget $10", { kind: "budget", dollars: 10 }],
  ["/cord budget 10.50", { kind: "budget", dollars: 10.5 }],
  ["/cord budget 10 USD", { kind: "budget", dollars: 10 }],
  ["/cord budget 1,000", { kind: "bad-budget", reason: "ambiguous" }],
  ["/cord budget -1", { kind: "bad-budget", reason: "invalid" }],
  ["/cord budget ten", { kind: "bad-budget", reason: "invalid" }],
  ["/cord budget", { kind: "bad-budget", reason: "missing" }],
  ["/cord answer users About\n5000", { kind: "answer", text: "users About\n5000" }],
  [
    "/cord stop using REST in the examples\nand docs",
    { kind: "guidance", text: "stop using REST in the examples\nand docs" },
  ],
  ["/cord help me plan", { kind: "guidance" }],
  ["/cord step back", { kind: "guidance" }],
  ["/cord shorter", { kind: "guidance" }],
  ["/cord stpo", { kind: "mistyped", suggestion: "/cord stop" }],
  ["/cord budgt 10", { kind: "mistyped", suggestion: "/cord budget 10" }],
  ["/cord please stop", { kind: "stop" }],
  ["/cord stop it now", { kind: "stop" }],
  ["/cord please answer in French", { kind: "guidance" }],
  ["/cord cancel the nightly job in CI", { kind: "guidance" }],
  ["/cord Abort!", { kind: "mistyped", suggestion: "/cord stop" }],
  ["/cord halt audit", { kind: "mistyped", suggestion: "/cord stop audit" }],
  ["/cord continue", { kind: "mistyped", suggestion: "/cord resume" }],
  ["/cord thanks, now add tests", { kind: "guidance" }],
  ["/cord add tests\n/cord and docs", { kind: "guidance" }],
  ["/cord add tests\n/cord budget 10", { kind: "crowded" }],
  ["/cord answer how Type this:\n```\n/cord stop\n```", { kind: "answer" }],
  ["/crod stop", { kind: "mistyped", suggestion: "/cord stop" }],
])("reads %j", (words, command) => {
  expect(parseCommand(words)).toMatchObject(command);
});

test.each([
  "> /cord stop",
  "```\n/cord stop\n```",
  "    /cord stop",
  "`a\n/cord stop`",
  "use /cord stop",
  "/cordial",
  "/code review",
])("finds no command in %j", (words) => expect(parseCommand(words)).toBeUndefined());

test("a command runs only if it renders outside code and quotes", () => {
  fc.assert(
    fc.property(documents("\n/cord stop\n"), (words) => {
      if (parseCommand(ownWords(words).words)) expect(shownText(words, ["code", "blockquote"])).toContain("/cord");
    }),
    seeded,
  );
});

test("cutting hidden text does not let a command out of a code block", () => {
  expect(parseCommand(ownWords("<!----><div>\n```\n/cord stop\n```").words)).toBeUndefined();
});

test("GitHub and Slack read the same command", () => {
  fc.assert(
    fc.property(fc.constantFrom("stop", "budget", "answer", "stpo", ""), fc.string(), (verb, rest) => {
      expect(parseCommand(`/cord ${verb} ${rest}`)).toEqual(parseCommandText(`${verb} ${rest}`));
    }),
    seeded,
  );
});
