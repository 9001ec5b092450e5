import { acceptedContent, type InputRequiredResult, inputRequired } from "@modelcontextprotocol/server";
import * as z from "zod";
import { matchOption } from "../text/reply.ts";
import { Refusal } from "../tree/draft.ts";
import { isCordsOwn } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";
import { openQuestions } from "../tree/view.ts";
import { onlyRefusal, questionText, refusalOf } from "./messages.ts";
import type { Root } from "./root.ts";

const filledIn = z.object({ choice: z.string().optional(), answer: z.string().optional() });

function formKey({ tree }: Root, asked: Node): string {
  return `${tree.id}-${asked.id}`;
}

function formFor(asked: Node): ReturnType<typeof inputRequired.elicit> {
  const options = asked.question?.options ?? [];
  const choice = { type: "string" as const, title: "Choose one", enum: options };
  const answer = { type: "string" as const, title: options.length > 0 ? "Or answer in your own words" : "Your answer" };
  const properties = { ...(options.length > 0 && { choice }), ...(!isCordsOwn(asked) && { answer }) };
  return inputRequired.elicit({ message: questionText(asked), requestedSchema: { type: "object", properties } });
}

/** A dismissed form is not opened again, unless nothing else can grant what it asks. */
export function forms(root: Root): InputRequiredResult | undefined {
  const due = openQuestions(root.tree).filter((asked) => isCordsOwn(asked) || !root.shown.has(asked.id));
  if (due.length === 0) return undefined;
  return inputRequired({
    inputRequests: Object.fromEntries(due.map((asked) => [formKey(root, asked), formFor(asked)])),
  });
}

/** These come from the client's own forms. Its model can set only a tool's arguments. */
export async function takeForms(root: Root, responses: Record<string, unknown>): Promise<void> {
  for (const asked of openQuestions(root.tree)) {
    const { choice, answer } = acceptedContent(responses, formKey(root, asked), filledIn) ?? {};
    const text = [choice, answer?.trim()].filter(Boolean).join("\n");
    if (text) await root.answer(asked, text);
  }
}

/** The client's model says that these are its user's words, which is not enough to grant money or a domain. */
export async function relay(root: Root, name: string, words: string): Promise<void> {
  const asked = root.tree.named(name);
  if (!asked || !openQuestions(root.tree).includes(asked)) {
    throw new Refusal(`No question named "${name}" is waiting for your user. wait lists those that are.`);
  }
  const options = asked.question?.options ?? [];
  const text = options[matchOption(words, options) ?? -1] ?? words;
  if (isCordsOwn(asked) && text !== refusalOf(asked)) throw new Refusal(onlyRefusal(asked));
  await root.answer(asked, text);
}
