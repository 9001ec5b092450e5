import type { Post } from "../runtime/mirror.ts";
import { ToolError } from "../runtime/tool.ts";
import { BREAK } from "../text/markdown.ts";
import { formatTime } from "../tree/view.ts";
import { sameName } from "./access.ts";
import type { Change } from "./batch-apply.ts";
import { commentPost } from "./posts.ts";
import { safeLine, safeMarkdown } from "./safe-markdown.ts";
import type { Ref, View } from "./view.ts";

/** Within what one approval's comment holds. */
const MAX_TABLE_CHARS = 58_000;
const TITLE_CHARS = 70;
/** A bare address would swallow the escapes that follow it. */
const AUTOLINK = /:(?=\/\/)|www(?=\.)/gi;

export const TALLY = "batch";

export interface Tally {
  total: number;
  applied: number[];
  /** `done` is what had been written to the issue by then. */
  skipped: { number: number; reason: string; done: string[] }[];
  waitsUntil?: number;
  /** The batch goes on only for as long as the root is acting on this reply. */
  replyId?: string;
}

function issues(count: number): string {
  return `${count} ${count === 1 ? "issue" : "issues"}`;
}

/** Every character shows: a link's address, markup, and what GitHub would draw as mathematics. */
function literal(text: string, maxChars = Infinity): string {
  return text
    .split("\n")
    .map((line) => safeLine(line, maxChars).replace(AUTOLINK, `$&${BREAK}`).replace(/\$+/g, "`$&`"))
    .join("<br>");
}

function names(labels: string[]): string {
  return labels.map((label) => literal(label)).join(", ");
}

/** The whole batch as one table. Only titles are shortened, since they are not written. */
export function batchQuestion(changes: Change[], knownLabels: string[]): string {
  const commentCell = ({ comment = "", number }: Change): string => {
    const first = changes.find((other) => other.comment === comment)?.number;
    return comment && first !== number ? `_Same as for #${first}_` : literal(comment);
  };
  const columns = Object.entries<(change: Change) => string>({
    Issue: ({ number, title }) => `#${number} ${literal(title.replace(/\s+/g, " "), TITLE_CHARS)}`,
    "Add labels": ({ add }) => names(add),
    "Remove labels": ({ remove }) => names(remove),
    "Close as": ({ close = "" }) => close.replace("_", " "),
    Comment: commentCell,
  })
    .map(([heading, cell]) => [heading, "---", ...changes.map(cell)])
    .filter((column) => column.slice(2).some(Boolean));
  const rows = Array.from(
    { length: changes.length + 2 },
    (_, row) => `| ${columns.map((column) => column[row]).join(" | ")} |`,
  );

  const counts = Object.entries({
    relabels: changes.filter(({ add, remove }) => add.length + remove.length > 0).length,
    "comments on": changes.filter(({ comment }) => comment).length,
    closes: changes.filter(({ close }) => close).length,
  }).flatMap(([verb, count]) => (count > 0 ? `${verb} ${count}` : []));
  const added = [...new Set(changes.flatMap(({ add }) => add))];
  const created = added.filter((label) => !knownLabels.some((known) => sameName(known, label)));
  const question = [
    `Apply these changes to ${issues(changes.length)}?`,
    `The batch ${new Intl.ListFormat("en-GB").format(counts)}.${created.length > 0 ? ` It creates new labels: ${names(created)}.` : ""}`,
    rows.join("\n"),
    "Approving needs write access, and applies exactly this table, once. An issue that changes before its turn is skipped. For a different batch, reply no and what to change.",
  ].join("\n\n");
  const safe = question.length > MAX_TABLE_CHARS ? question : safeMarkdown(question);
  if (safe.length > MAX_TABLE_CHARS || safe.startsWith("```")) {
    throw new ToolError(
      `Nothing was proposed, because the table does not fit one comment: it has ${safe.length} characters, and there is room for ${MAX_TABLE_CHARS} of plain text. Shorten the comments, use one for many issues, or leave some issues out.`,
    );
  }
  return question;
}

function skips({ skipped }: Tally): string[] {
  return skipped.map(({ number, reason, done }) => {
    const part = done.length > 0 ? ` Done before that: ${safeLine(done.join(", "), 60)}.` : "";
    return `- Skipped #${number}. ${safeLine(reason, 80)}${part}`;
  });
}

/** For the agent. */
export function reportOf(tally: Tally): string {
  const { applied, total } = tally;
  const numbers = applied.map((number) => `#${number}`).join(" ");
  return [`Applied to ${applied.length} of ${issues(total)}${numbers && `: ${numbers}`}.`, ...skips(tally)].join("\n");
}

/** For people, in Cord's own words, whatever the agent goes on to say. */
export function batchReport(view: View, notes: Map<string, unknown>): Post<Ref>[] {
  const tally = notes.get(TALLY) as Tally | undefined;
  if (!tally) return [];
  const { applied, total, waitsUntil } = tally;
  const count = `${applied.length} of ${issues(total)}`;
  const { state, attempt } = view.tree.root;
  const lead =
    waitsUntil === undefined
      ? `**The batch was applied to ${count}.**`
      : state === "active" && attempt?.replyId === tally.replyId
        ? `**Applying the batch: ${count} so far.** Cord is waiting for GitHub to take more, and carries on at ${formatTime(waitsUntil)}. \`/cord stop\` leaves the rest as they are.`
        : `**The batch stopped after ${count}.** The rest of the table has not been applied.`;
  const body = `${lead}\n\n${skips(tally).join("\n")}`.trimEnd();
  return [commentPost(view, view.home.issue.number, "batch", body)];
}
