import { expect, test } from "vitest";
import { parseCommand } from "../../src/text/command.ts";
import { ownWords } from "../../src/text/own-words.ts";
import { matchOption, optionLabels, readReply, tickedOption } from "../../src/text/reply.ts";

const users = {
  name: "users",
  text: "How many **concurrent** users do you serve?",
  options: ["<1K", "1K–10K", ">1K"],
  askedAt: 5400,
  mine: true,
};
const ship = { name: "ship", text: "Shall we ship on Friday?", options: ["Yes", "No"], askedAt: 5400, mine: true };
const docs = { ...ship, name: "docs", text: "Shall we update the docs?" };
const discussion = { kind: "discussion" };
const second = { kind: "answer", name: "users", text: "1K–10K" };
const posted =
  "How many concurrent users do\nyou serve?\n\n/cord answer users\n/cord stop\n\n—\nReply to this email directly, view it on GitHub, or unsubscribe.";
const marked = posted.replace(/^/gm, "> ");

function reply(comment: string, questions = [users], writtenAt = 5000) {
  return readReply({ ...ownWords(comment), writtenAt, questions });
}

test.each([
  `2\n\nOn Mon, Jan 4, 2027 at 9:00 AM cord[bot] ***@***.***>\nwrote:\n\n${marked}`,
  `2\r\n\r\nSent from my iPhone\r\n\r\n> On 4 Jan 2027, at 09:00, cord[bot] ***@***.***> wrote:\r\n${marked}`,
  `Am 04.01.27 um 09:00 schrieb cord[bot]:\n${marked}\n\n2\n\n-- \nMaintainer\n***@***.***`,
  `2\n\n2027年1月4日(月) 9:00 cord[bot] ***@***.***>:\n\n${marked}`,
  `2\nLe lun. 4 janv. 2027 à 09:00, cord[bot] ***@***.***> a écrit :\n\n${posted}`,
  `2\n\nGet Outlook for iOS<https://aka.ms/o0ukef>\n________________________________\nFrom: cord[bot] ***@***.***>\nSent: Monday\nTo: a/b\nSubject: Re: API\n\n${posted}`,
  `2\n\n发件人: cord[bot] <notifications@github.com>\n发送时间: 2027年1月4日\n主题: API\n\n${posted}`,
])("an email reply gives option 2 and runs no quoted command: %#", (mail) => {
  expect(ownWords(mail).words).toBe("2");
  expect(parseCommand(ownWords(mail).words)).toBeUndefined();
  expect(reply(mail, [users, ship])).toEqual(second);
});

test.each([
  "Before\n\n---\n\nAfter\n--\nMore",
  "As the author wrote:\n\nkeep it",
  "Run:\n```\n> npm test\nFrom: a <a@example.com>\nTo: b\nDate: c\n```\nthen look",
  "From: REST\nTo: GraphQL\nWhen: 2027",
  "Sent from my iPhone",
])("an ordinary comment keeps all its words: %j", (comment) => {
  expect(ownWords(comment)).toEqual({ words: comment, quoted: "", withQuotes: comment });
});

test.each(["2", "2.", " 1k-10K ", "**1K–10K**", "２", "٢", "Option 2", "2) 1K - 10K", "2 <!-- hidden -->"])(
  "%j is option 2",
  (words) => {
    expect(reply(words, [{ ...users, mine: false }])).toEqual(second);
  },
);

test("an option's text wins, and labels cannot be misread", () => {
  expect(optionLabels(["10", "2", "5"])).toEqual(["A", "B", "C"]);
  expect(optionLabels(["2", "A"])).toEqual(["B", "C"]);
  expect(["2", "a", "1"].map((words) => matchOption(words, ["10", "5", "2"]))).toEqual([2, 0, undefined]);
});

test("symbols tell options apart, and ambiguity is not guessed", () => {
  expect(["c++", "c#", "c"].map((words) => matchOption(words, ["C++", "C#"]))).toEqual([0, 1, undefined]);
  expect(matchOption("<1k", users.options)).toBe(0);
  expect(matchOption("Us", ["US", "us"])).toBeUndefined();
  expect(reply(">1K")).toEqual({ ...second, text: ">1K" });
});

test("only the person asked answers in free text, unless it is a quote reply", () => {
  const others = [{ ...users, mine: false }];
  expect(reply("About 5000")).toEqual({ ...second, text: "About 5000" });
  expect(reply("@sam do you know?")).toEqual(discussion);
  expect(reply("@田中 ご存じですか？")).toEqual(discussion);
  expect(reply("Let's discuss on Thursday", others)).toEqual(discussion);
  expect(reply("> concurrent users\nAbout 5000", others)).toEqual({ ...second, text: "About 5000" });
});

test("with two questions open, only a quote or an option's own text picks one", () => {
  expect(reply("yes", [ship, docs])).toEqual({ kind: "which", names: ["ship", "docs"] });
  expect(reply("2", [users, ship])).toEqual({ kind: "which", names: ["users", "ship"] });
  expect(reply("1k-10k", [users, ship])).toEqual(second);
  expect(reply("> update the docs?\n\nyes", [ship, docs])).toEqual({ kind: "answer", name: "docs", text: "Yes" });
});

test("a late reply, or one quoting something else, is no answer", () => {
  expect(reply("yes", [ship], 4000)).toEqual(discussion);
  expect(reply("> Lunch at noon?\n\nyes", [ship])).toEqual(discussion);
  expect(reply(`${marked}\n\nyes`, [ship])).toEqual(discussion);
});

test("a tick counts only when it is the whole edit", () => {
  const before = "Which?\n- [ ] a\n- [ ] b\n";
  expect(tickedOption(before, "Which?\r\n- [ ] a\r\n- [x] b")).toBe(1);
  expect(tickedOption(before, "Which?\n- [x] a\n- [x] b\n")).toBeUndefined();
  expect(tickedOption(before, "Which?\n- [ ] a\n- [x] c\n")).toBeUndefined();
  expect(tickedOption("- [x] a", "- [ ] a")).toBeUndefined();
});
