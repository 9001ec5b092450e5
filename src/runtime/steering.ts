import { hasKey } from "../store/trees.ts";
import type { Command } from "../text/command.ts";
import { isCordsOwn, isFinished, type Tree } from "../tree/tree.ts";
import { ROOT } from "../tree/types.ts";
import { cut, formatDollars, toMicros } from "../tree/view.ts";
import { answer, decideAnswer, decideReply, picksOption } from "./answering.ts";
import { treeScope } from "./records.ts";
import type { Runtime } from "./runtime.ts";
import { type Decision, mayAnswer, type Response, type Said, type Speaker } from "./speaker.ts";

export const HELP = `- \`/cord status\`: show where things stand
- \`/cord answer NAME your answer\`: answer a question, or change an answer
- \`/cord pause\`, \`/cord resume\`, \`/cord stop\`, \`/cord retry\`: add a task's name to act on that task alone
- \`/cord budget 10\`: set the total budget, in dollars
- \`/cord\` and anything else: guide the work, or follow up once it has finished`;

export const REPLACED = "Cord has been started afresh since, so this earlier work cannot be taken up again.";

const DONE = { stop: "Stopped", pause: "Paused", resume: "Resumed", retry: "Retrying" };

/** Carries out what a person said to a tree, and words the reply. */
export async function respond(runtime: Runtime, speaker: Speaker, said: Said): Promise<Response> {
  const { tree, key, notices = [] } = speaker;
  if (await hasKey(runtime.store.db, tree.id, key)) return { kind: "done", text: "Done." };
  const decision = decide(speaker, said);
  if ("kind" in decision) return (await isRepeat(runtime, speaker, decision)) ? { kind: "discussion" } : decision;
  if (await isReplaced(runtime, tree)) return { kind: "refused", text: REPLACED };
  const outcome = await runtime.submit(tree.id, decision.command, key);
  if (outcome.status === "refused") return { kind: "refused", text: outcome.reason };
  for (const text of notices) await runtime.submit(tree.id, { type: "notice", text });
  return { kind: "done", text: decision.text };
}

/** Whether a finished tree has given way to a newer one, beside which it would spend unseen. */
export async function isReplaced(runtime: Runtime, tree: Tree, place: string = tree.setup.place): Promise<boolean> {
  return isFinished(tree.root) && ((await runtime.treeAt(place)) ?? tree).id !== tree.id;
}

async function isRepeat({ records }: Runtime, { tree, by, key }: Speaker, response: Response): Promise<boolean> {
  if (!("once" in response)) return false;
  const told = `${by.id} ${response.once}`;
  return key !== (await records.update<string>(treeScope(tree.id, "told"), told, (first) => first ?? key));
}

/** The reply to a command that needs no tree: help, or one that was not understood. */
export function respondWithoutTree(command: Command): Extract<Response, { text: string }> | undefined {
  if (command.kind === "help") return { kind: "help", text: HELP };
  if (command.kind === "mistyped") {
    const text = `Did you mean \`${cut(command.suggestion, 200)}\`? Nothing was done. If so, send that as a new comment or message.`;
    return { kind: "suggestion", text };
  }
  if (command.kind === "crowded") {
    const text =
      "Nothing was done. Send one command at a time, and any guidance separately, as `/cord` and your words.";
    return { kind: "suggestion", text };
  }
  if (command.kind !== "bad-budget") return undefined;
  const problem = command.reason === "ambiguous" ? "That amount could be read in two ways. " : "";
  return {
    kind: "refused",
    text: `${problem}Give the total in dollars, such as \`/cord budget 10\` or \`/cord budget 2.50\`.`,
  };
}

function decide(speaker: Speaker, said: Said): Decision {
  if ("option" in said) {
    return mayAnswer(speaker, speaker.node) ? answer(speaker, speaker.node, said.option, false) : { kind: "forbidden" };
  }
  if ("words" in said) return decideReply(speaker, said);
  const { command, writtenAt = Infinity } = said;
  const own = "own" in command ? command.own : undefined;
  if (own === undefined || !picksOption(speaker.tree, own)) return decideCommand(speaker, command);
  return decideReply(
    { ...speaker, isAsked: (node) => speaker.hasAuthority || speaker.isAsked(node) },
    { words: own, quoted: "", writtenAt },
  );
}

function decideCommand(speaker: Speaker, command: Command): Decision {
  const { tree, by } = speaker;
  if (command.kind === "answer") return decideAnswer(speaker, command.text);
  if (command.kind === "thanks") return { kind: "discussion" };
  const isMisread = command.kind === "mistyped" || command.kind === "crowded";
  if (!speaker.hasAuthority && !isMisread) return { kind: "forbidden" };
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
      if (type === "resume" && isFinished(node) && node.state !== "complete") {
        const retry = node.id === ROOT ? "/cord retry" : `/cord retry ${node.name}`;
        return { kind: "refused", text: `That work has stopped. \`${retry}\` takes it up again.` };
      }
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

function guide(speaker: Speaker, words: string): Decision {
  const { node, by, attachments, attachedText, commit } = speaker;
  const objection = speaker.objection?.(node);
  if (objection) return { kind: "refused", text: objection };
  const text = attachedText ? `${words}\n\n${attachedText}` : words;
  return {
    command: { type: "guide", node: node.id, by, text, attachments, commit },
    text: isFinished(node) ? "Working on your follow-up." : "Noted. The agent will see this at its next turn.",
  };
}
