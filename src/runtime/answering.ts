import { isChatter } from "../text/chatter.ts";
import { matchOption, type OpenQuestion, readReply } from "../text/reply.ts";
import { isYes } from "../tree/results.ts";
import { isCordsOwn, isFinished, type Tree } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";
import { cut, openQuestions, titleOf } from "../tree/view.ts";
import { type Decision, mayAnswer, type Response, type Speaker, type Words } from "./speaker.ts";

/** The questions that were ever put to people, and that this person may answer from where they wrote. */
function questionsFor(speaker: Speaker): Node[] {
  const near = speaker.node.question ? [speaker.node] : speaker.tree.questions();
  return near.filter((node) => node.question?.askedAt !== undefined && mayAnswer(speaker, node));
}

export function decideAnswer(speaker: Speaker, text: string): Decision {
  const [first = ""] = text.split(/\s/, 1);
  const rest = text.slice(first.length).trim();
  const named = speaker.tree.named(first.replace(/^[`"'<]+|[`"'>:,]+$/g, ""));
  if (named?.question) {
    if (!mayAnswer(speaker, named)) return { kind: "forbidden" };
    return rest ? answer(speaker, named, rest, speaker.hasAuthority) : which([named]);
  }
  const asked = questionsFor(speaker);
  if (asked.length === 0) {
    return speaker.hasAuthority ? { kind: "refused", text: "There is no question to answer." } : { kind: "forbidden" };
  }
  const open = asked.filter((node) => !isFinished(node));
  const candidates = open.length > 0 ? open : asked;
  const [only] = candidates;
  const isOption = (words: string): boolean => matchOption(words, only?.question?.options ?? []) !== undefined;
  // An unknown word before an option is more likely a mistyped name than part of the answer.
  const isClear = isOption(text) || (open.length > 0 && text !== "" && !isOption(rest));
  if (!only || candidates.length > 1 || !isClear) return which(candidates);
  return answer(speaker, only, text, speaker.hasAuthority);
}

function picks({ question, returns }: Node, words: string): boolean {
  return matchOption(words, question?.options ?? []) !== undefined || (returns === "approval" && isYes(words));
}

export function picksOption(tree: Tree, words: string): boolean {
  return openQuestions(tree).some((node) => picks(node, words));
}

export function decideReply(speaker: Speaker, reply: Words): Decision {
  const asked = questionsFor(speaker).filter((node) => !speaker.isElsewhere?.(node));
  const open = asked.filter((node) => !isFinished(node));
  if (isChatter(reply.words) && !open.some((node) => picks(node, reply.words))) return { kind: "discussion" };
  const questions = open.map((node) => asRead(node, speaker.isAsked(node)));
  const reading = readReply({ ...reply, questions });
  if (reading.kind === "which") return which(open.filter(({ name }) => reading.names.includes(name)));
  const answered = reading.kind === "answer" ? speaker.tree.named(reading.name) : undefined;
  if (answered && reading.kind === "answer") return answer(speaker, answered, reading.text, false);

  const late = asked.findLast((node) => comesLate(speaker, node, reply));
  if (late) return tooLate(speaker, late);
  // Under a quote of something else, the words may or may not be the answer.
  const mine = open.filter(speaker.isAsked);
  const isUnclear =
    !/\/cord/.test(reply.quoted) && readReply({ ...reply, quoted: "", questions }).kind !== "discussion";
  if (!isUnclear || mine.length === 0) return { kind: "discussion" };
  const lead = "That quotes something else, so it was not taken as your answer.";
  return { kind: "which", text: `${lead} ${which(mine).text}`, once: `unclear ${mine.map(({ id }) => id)}` };
}

function comesLate({ by, hasAuthority, isAsked }: Speaker, node: Node, reply: Words): boolean {
  if (node.state !== "complete" || isCordsOwn(node)) return false;
  const { answeredBy } = node.question ?? {};
  const wasPassedOver = isAsked(node) && !(typeof answeredBy === "object" && answeredBy.id === by.id);
  const reading = readReply({ ...reply, questions: [asRead(node, wasPassedOver)] });
  return (hasAuthority || wasPassedOver) && reading.kind === "answer" && reading.text !== node.result;
}

function tooLate({ by, hasAuthority }: Speaker, { id, name, question, finishedAt }: Node): Response {
  const { answeredBy } = question ?? {};
  const who = typeof answeredBy === "object" ? ` by ${answeredBy.id === by.id ? "you" : answeredBy.name}` : "";
  const what =
    answeredBy === "default" ? "Time ran out, so Cord took the default." : `That question was already answered${who}.`;
  const how = `To change the answer and redo the work that used it, ${hasAuthority ? "write" : "a maintainer can write"}`;
  return {
    kind: "late",
    text: `${what} ${how} \`/cord answer ${name} your answer\`.`,
    once: `late ${id} ${finishedAt}`,
  };
}

function asRead({ name, goal, question }: Node, mine: boolean): OpenQuestion {
  return { name, text: goal, options: question?.options ?? [], askedAt: question?.askedAt ?? 0, mine };
}

export function answer(speaker: Speaker, node: Node, words: string, change: boolean): Decision {
  const { by, attachments, attachedText } = speaker;
  const objection = speaker.objection?.(node);
  if (objection) return { kind: "refused", text: objection };
  const options = node.question?.options ?? [];
  const text = options[matchOption(words, options) ?? -1] ?? words;
  return {
    command: { type: "answer", node: node.id, by, text, attachments, attachedText, change },
    text: isFinished(node) ? "Answer changed. The work that used the old one is being redone." : "Answer taken.",
  };
}

function which(questions: Node[]): Extract<Response, { text: string }> {
  const lines = questions.map((node) => `- \`/cord answer ${node.name} your answer\` for: ${cut(titleOf(node), 150)}`);
  const lead =
    questions.length > 1 ? "Which question is that for? Reply with one of these at a time:" : "To answer, reply with:";
  return { kind: "which", text: `${lead}\n\n${lines.join("\n")}` };
}
