import type { Command } from "../text/command.ts";
import type { PersonCommand } from "../tree/commands.ts";
import { isCordsOwn, type Tree } from "../tree/tree.ts";
import type { Attachment, Node, Person } from "../tree/types.ts";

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
  /** Whether a task has a place of its own, so that a plain reply here does not complete it. */
  isElsewhere?(task: Node): boolean;
  /** Why this message cannot answer or guide a node, if it cannot. */
  objection?(node: Node): string | undefined;
  attachments?: Attachment[];
  /** What the message's attached text files hold. */
  attachedText?: string;
  /** Which attached files could not be read, and why. */
  notices?: string[];
  /** The newer commit that a follow-up should work on. */
  commit?: string;
}

export type Words = { words: string; quoted: string; writtenAt: number };
/** `option` was ticked or clicked, on the speaker's node. */
export type Said = { command: Command; writtenAt?: number } | Words | { option: string };

/**
 * `text` is Markdown that may hold words from people or models, so a surface makes it safe before posting.
 * A response with `once` is given to each person one time for that value.
 */
export type Response =
  | { kind: "done" | "refused" | "which" | "suggestion" | "late" | "help"; text: string; once?: string }
  /** The surface shows the tree in its own way. */
  | { kind: "status" }
  /** Not meant for Cord, or from someone with no say. Neither gets a reply. */
  | { kind: "discussion" | "forbidden" };

export type Decision = Response | { command: PersonCommand; text: string };

/** Cord's own questions are about money and approval, so being the one asked is not enough. */
export function mayAnswer({ hasAuthority, mayAnswerAny, isAsked }: Speaker, node: Node): boolean {
  return hasAuthority || (!isCordsOwn(node) && (mayAnswerAny || isAsked(node)));
}
