import type { Turn } from "./commands.ts";
import { arriving, questionNote, unreported } from "./context.ts";
import type { Draft } from "./draft.ts";
import { heldQuestions } from "./lifecycle.ts";
import type { Entry, Files, Node, NodeId, Span } from "./types.ts";

/** The parts of the saved conversations that make up the node's next request, in order. */
export function spansOf({ id, attempts, attempt }: Node): Span[] {
  return attempt ? [...attempt.inherited, { node: id, attempt: attempts, from: attempt.from, to: attempt.length }] : [];
}

export function turnOf({ id, attempts, attempt }: Node): Turn {
  return { node: id, attempt: attempts, length: attempt?.length ?? 0, replyId: attempt?.replyId };
}

/** Appends the node's next input, and records what it has now been told. */
export function deliver(draft: Draft, id: NodeId, input: Entry, files?: Files): void {
  const node = draft.node(id);
  draft.see(id, arriving(draft, node));
  for (const child of unreported(draft, node)) draft.update(child.id, { reported: true });
  draft.updateAttempt(id, { resting: undefined, notesRead: node.inbox.length, files: files ?? node.attempt?.files });
  draft.append(id, input);
}

/**
 * Goes on in an empty context, with the brief, guidance and children's outcomes given again.
 * Nothing already sent is edited, so no thinking block is ever made invalid.
 */
export function startOver(draft: Draft, id: NodeId, notes: string = ""): void {
  const { inbox } = draft.node(id);
  const { length, from, inherited, notesRead } = draft.attempt(id);
  if (length === from && inherited.length === 0) return;
  const text = `Your earlier conversation no longer fits. read_tree shows what exists.${notes && ` Your notes:\n${notes}`}`;
  const owed = heldQuestions(draft).filter((asked) => asked.question?.holder === id);
  draft.update(id, {
    inbox: [
      { text },
      ...owed.map((asked) => ({ text: questionNote(draft, asked) })),
      ...inbox.filter((note, at) => note.lasting || at >= notesRead),
    ],
  });
  draft.updateAttempt(id, { inherited: [], from: length, size: { bytes: 0 }, notesRead: 0, handingOver: undefined });
  for (const child of draft.children(id)) if (child.reported) draft.update(child.id, { reported: undefined });
}
