import { hasKey } from "../store/trees.ts";
import type { Command } from "../text/command.ts";
import { matchOption, type OpenQuestion, readReply } from "../text/reply.ts";
import type { PersonCommand } from "../tree/commands.ts";
import { isCordsOwn, isFinished, type Tree } from "../tree/tree.ts";
import { type Attachment, type Node, type Person, ROOT } from "../tree/types.ts";
import { cut, formatDollars, openQuestions, titleOf, toMicros } from "../tree/view.ts";
import type { Runtime } from "./runtime.ts";

/** Who wrote something to a tree, and where. */
export interface Speaker {
  tree: Tree;
  /** The node that the words were written on. */
  node: Node;
  by: Person;
  /** Identifies the message, so that reading it twice does nothing. */
  key: string;
  /** Without authority over the tree, a person may only answer what they were asked. */
  hasAuthority: boolean;
  /** They may answer whatever an agent asks, whoever it was put to. */
  mayAnswerAny?: boolean;
  isAsked(question: Node): boolean;
  /** Why a question cannot be answered from this surface, if it cannot. */
  objection?(question: Node): string | undefined;
  attachments?: Attachment[];
  /** What the message's attached text files hold. */
  attachedText?: string;
  /** The newer commit that a follow-up should work on. */
  commit?: string;
}

export type Said = { command: Command } | { words: string; quoted: string; writtenAt: number };

/** `text` is Markdown that may hold words from people or models, so a surface makes it safe before posting. */
export type Response =
  | { kind: "done" | "refused" | "which" | "suggestion" | "late" | "help"; text: string }
  /** The surface shows the tree in its own way. */
  | { kind: "status" }
  /** Not meant for Cord, or from someone with no say. Neither gets a reply. */
  | { kind: "discussion" | "forbidden" };

export const HELP = `- \`/cord status\`: show where things stand
- \`/cord answer NAME your answer\`: answer a question, or change an answer
- \`/cord pause\`, \`/cord resume\`, \`/cord stop\`, \`/cord retry\`: add a task's name to act on that task alone
- \`/cord budget 10\`: set the total budget, in dollars
- \`/cord\` and anything else: guide the work, or follow up once it has finished`;

const DONE = { stop: "Stopped", pause: "Paused", resume: "Resumed", retry: "Retrying" };

/** Carries out what a person said to a tree, and words the reply. */
export async function respond(runtime: Runtime, speaker: Speaker, said: Said): Promise<Response> {
  if (await hasKey(runtime.store.db, speaker.tree.id, speaker.key)) return { kind: "done", text: "Done." };
  const decision = "command" in said ? decideCommand(speaker, said.command) : decideReply(speaker, said);
  if ("kind" in decision) return decision;
  const outcome = await runtime.submit(speaker.tree.id, decision.command, speaker.key);
  return outcome.status === "refused"
    ? { kind: "refused", text: outcome.reason }
    : { kind: "done", text: decision.text };
}

/** The reply to a command that needs no tree: help, or one that was not understood. */
export function respondWithoutTree(command: Command): Extract<Response, { text: string }> | undefined {
  if (command.kind === "help") return { kind: "help", text: HELP };
  if (command.kind === "mistyped") {
    return { kind: "suggestion", text: `Did you mean \`${cut(command.suggestion, 200)}\`? Nothing was done.` };
  }
  if (command.kind !== "bad-budget") return undefined;
  const problem = command.reason === "ambiguous" ? "That amount could be read in two ways. " : "";
  return {
    kind: "refused",
    text: `${problem}Give the total in dollars, such as \`/cord budget 10\` or \`/cord budget 2.50\`.`,
  };
}

type Decision = Response | { command: PersonCommand; text: string };

function decideCommand(speaker: Speaker, command: Command): Decision {
  const { tree, by } = speaker;
  if (command.kind === "answer") return decideAnswer(speaker, command.text);
  if (!speaker.hasAuthority) return { kind: "forbidden" };
  switch (command.kind) {
    case "guidance":
      return guide(speaker, command.text);
    case "budget": {
      const micros = toMicros(command.dollars);
      return { command: { type: "budget", micros, by }, text: `The budget is now ${formatDollars(micros)}.` };
    }
    case "stop":
    case "pause":
    case "resume":
    case "retry": {
      const { kind: type } = command;
      const isHere = command.node === undefined || /^(?:please|now|it|this|all|everything)$/i.test(command.node);
      const node = tree.named(command.node ?? "") ?? (isHere ? speaker.node : undefined);
      if (!node) return unknownTask(tree, command.node ?? "");
      return {
        command: type === "stop" ? { type, node: node.id, reason: `Stopped by ${by.name}.` } : { type, node: node.id },
        text: node.id === ROOT ? `${DONE[type]}.` : `${DONE[type]} \`${node.name}\`.`,
      };
    }
    default:
      return respondWithoutTree(command) ?? { kind: "status" };
  }
}

function unknownTask(tree: Tree, name: string): Response {
  const names = tree.nodes().flatMap((node) => (node.id === ROOT || isCordsOwn(node) ? [] : `\`${node.name}\``));
  const known = names.length > 0 ? ` The tasks are ${names.slice(0, 30).join(", ")}.` : "";
  return {
    kind: "refused",
    text: `No task is named \`${cut(name, 60)}\`, so nothing was done.${known} If that was guidance, say it in a few more words.`,
  };
}

function withAttached({ attachedText }: Speaker, words: string): string {
  return attachedText ? `${words}\n\n${attachedText}` : words;
}

function guide(speaker: Speaker, words: string): Decision {
  const { node, by, attachments, commit } = speaker;
  const text = withAttached(speaker, words);
  return {
    command: { type: "guide", node: node.id, by, text, attachments, commit },
    text: isFinished(node) ? "Working on your follow-up." : "Noted. The agent will see this at its next turn.",
  };
}

/** Cord's own questions are about money and approval, so being the one asked is not enough. */
export function mayAnswer({ hasAuthority, mayAnswerAny, isAsked }: Speaker, node: Node): boolean {
  return hasAuthority || (!isCordsOwn(node) && (mayAnswerAny || isAsked(node)));
}

/** The questions that were ever put to people, and that this person may answer from where they wrote. */
function questionsFor(speaker: Speaker): Node[] {
  const near = speaker.node.question ? [speaker.node] : speaker.tree.questions();
  return near.filter((node) => node.question?.askedAt !== undefined && mayAnswer(speaker, node));
}

function decideAnswer(speaker: Speaker, text: string): Decision {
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

function decideReply(speaker: Speaker, reply: Exclude<Said, { command: Command }>): Decision {
  const { tree, by } = speaker;
  const asked = questionsFor(speaker);
  const open = openQuestions(tree).filter((node) => asked.includes(node));
  const reading = readReply({ ...reply, questions: open.map((node) => asRead(node, speaker.isAsked(node))) });
  if (reading.kind === "which") return which(open.filter(({ name }) => reading.names.includes(name)));
  const answered = reading.kind === "answer" ? tree.named(reading.name) : undefined;
  if (answered && reading.kind === "answer") return answer(speaker, answered, reading.text, false);

  const settled = asked.filter((node) => node.state === "complete" && !isCordsOwn(node));
  const late = readReply({ ...reply, questions: settled.map((node) => asRead(node, false)) });
  const node = late.kind === "answer" ? tree.named(late.name) : undefined;
  if (!node || late.kind !== "answer" || late.text === node.result || !speaker.hasAuthority) {
    return { kind: "discussion" };
  }
  const { answeredBy } = node.question ?? {};
  const who = typeof answeredBy === "object" ? ` by ${answeredBy.id === by.id ? "you" : answeredBy.name}` : "";
  return {
    kind: "late",
    text: `That question was already answered${who}. To change the answer and redo the work that used it, write \`/cord answer ${node.name} your answer\`.`,
  };
}

function asRead({ name, goal, question }: Node, mine: boolean): OpenQuestion {
  return { name, text: goal, options: question?.options ?? [], askedAt: question?.askedAt ?? 0, mine };
}

function answer(speaker: Speaker, node: Node, words: string, change: boolean): Decision {
  const { by, attachments } = speaker;
  const objection = speaker.objection?.(node);
  if (objection) return { kind: "refused", text: objection };
  const options = node.question?.options ?? [];
  const chosen = options[matchOption(words, options) ?? -1] ?? words;
  const text = isCordsOwn(node) || node.returns === "approval" ? chosen : withAttached(speaker, chosen);
  return {
    command: { type: "answer", node: node.id, by, text, attachments, change },
    text: isFinished(node) ? "Answer changed. The work that used the old one is being redone." : "Answer taken.",
  };
}

function which(questions: Node[]): Response {
  const lines = questions.map((node) => `- \`/cord answer ${node.name} your answer\` for: ${cut(titleOf(node), 150)}`);
  const lead = questions.length > 1 ? "Which question is that for? Reply with one of these:" : "To answer, reply with:";
  return { kind: "which", text: `${lead}\n\n${lines.join("\n")}` };
}
