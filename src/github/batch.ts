import { createHash } from "node:crypto";
import * as z from "zod";
import { defineTool, type Tool, type ToolContext, ToolError } from "../runtime/tool.ts";
import { cleanPlain } from "../text/clean.ts";
import { approvalOf } from "../tree/decide.ts";
import { isDeclined, YES } from "../tree/results.ts";
import { isFinished, type Tree } from "../tree/tree.ts";
import { ROOT } from "../tree/types.ts";
import { accessOf, isAmong, sameName, WRITE_SUBJECT } from "./access.ts";
import type { App } from "./app.ts";
import { applyBatch, type Batch, batchScope, CHOSEN, type Change, snapshotOf, startLabels } from "./batch-apply.ts";
import { batchQuestion, reportOf, TALLY, type Tally } from "./batch-wording.ts";
import type { Repo } from "./client.ts";
import { homeOf, notesScope, placeOf } from "./home.ts";
import { explainRefusal, type Issue, issueIn, labelsOf, ownRepo, SPARINGLY } from "./reach.ts";

const MAX_ISSUES = 300;
const READS_AT_ONCE = 10;

const label = z.string().transform(cleanPlain).pipe(z.string().trim().min(1).max(50));
const labels = z.array(label).max(10).default([]);
const entry = z.strictObject({
  issues: z.array(z.int().positive()).min(1).max(MAX_ISSUES).describe("The numbers of the issues to change alike."),
  add_labels: labels,
  remove_labels: labels,
  comment: z.string().max(5_000).optional(),
  close: z.enum(["completed", "not_planned", "duplicate"]).optional(),
});
const input = z.strictObject({ changes: z.array(entry).min(1).max(MAX_ISSUES) });

type Entry = z.infer<typeof entry>;
type Wanted = Omit<Entry, "issues"> & { number: number };

export function batchTool(app: App): Tool {
  const { records } = app.runtime;
  const applying = new Set<string>();

  /** The first approved batch to get here is the tree's only one. */
  async function requireOnly(tree: Tree, subject: string, isApproved: boolean): Promise<void> {
    const chosen = isApproved
      ? await records.update<string>(batchScope(tree.id), CHOSEN, (first) => first ?? subject)
      : await records.get<string>(batchScope(tree.id), CHOSEN);
    if (chosen === undefined || chosen === subject) return;
    const tally = await records.get<Tally>(notesScope(tree.id), TALLY);
    throw new ToolError(`This tree has had its one batch. ${tally ? reportOf(tally) : ""}`);
  }

  /** A subject stands for exactly these changes. Once they are declined, a later call puts them afresh. */
  async function lookUp(changes: Entry[], { tree, callId }: ToolContext): Promise<{ subject: string; batch?: Batch }> {
    const hash = createHash("sha256").update(JSON.stringify(changes)).digest("hex");
    for (let round = 0; ; round++) {
      const subject = `${WRITE_SUBJECT}batch ${hash} ${round}`;
      const [batch, asked] = [await records.get<Batch>(batchScope(tree.id), subject), approvalOf(tree, subject)];
      if (batch?.callId === callId || !asked || !isDeclined(asked)) return { subject, batch };
    }
  }

  return defineTool({
    name: "propose_changes",
    description: `For the root only. Propose labels, comments and closures on up to ${MAX_ISSUES} other issues of this repository. A person approves or declines the whole batch, and you are then told what was applied. A tree applies one batch, so put everything in it. A declined one can be revised.`,
    input,
    effect: "repeatable",
    async approval({ changes }, context) {
      const { tree, node } = context;
      if (node.id !== ROOT) throw new ToolError("Only the root can propose changes. Put yours in your result.");
      const { subject, batch: saved } = await lookUp(changes, context);
      const asked = approvalOf(tree, subject);
      await requireOnly(tree, subject, asked?.result === YES);
      // A draft stands only as long as its question. One that was withdrawn shows the issues as they were then.
      const kept = asked || saved?.callId === context.callId ? saved : undefined;
      const batch = kept ?? (await draft(app, changes, context).catch(explainRefusal));
      await records.set(batchScope(tree.id), subject, { ...batch, callId: context.callId });
      return { subject, question: batch.question };
    },
    async run({ changes }, context) {
      const { tree, signal, approvedBy } = context;
      const { subject, batch } = await lookUp(changes, context);
      const repo = await ownRepo(app, tree, signal).catch(explainRefusal);
      if (!batch || approvedBy?.surface !== "github" || !isAmong(await accessOf(repo, approvedBy.id), "write")) {
        throw new ToolError("Nothing more was applied, because whoever approved this has no write access.");
      }
      await requireOnly(tree, subject, true);
      // One reply's calls run side by side.
      if (applying.has(tree.id)) throw new ToolError("Another call in this reply is applying the same batch.");
      applying.add(tree.id);
      const tally = await applyBatch(app, repo, tree, batch, signal).finally(() => applying.delete(tree.id));
      return { text: reportOf(tally) };
    },
  });
}

/** Checks what an agent wants against the issues as they are now. */
async function draft(app: App, entries: Entry[], { tree, signal, callId }: ToolContext): Promise<Batch> {
  const wanted = entries.flatMap(({ issues, ...rest }) => issues.map((number) => ({ ...rest, number })));
  if (wanted.length > MAX_ISSUES) throw new ToolError(`A batch can change at most ${MAX_ISSUES} issues.`);
  wanted.sort((a, b) => a.number - b.number);
  const twice = wanted.find(({ number }, index) => number === wanted[index - 1]?.number);
  if (twice) throw new ToolError(`#${twice.number} is listed twice. Put all of an issue's changes in one entry.`);
  const repo = await ownRepo(app, tree, signal);
  const isStartLabel = await startLabels(app, repo, tree);
  const reserved = entries.flatMap((each) => [...each.add_labels, ...each.remove_labels]).find(isStartLabel);
  if (reserved) throw new ToolError(`The label "${reserved}" is Cord's own. A batch cannot add or remove it.`);

  const { api, at } = repo;
  const known = labelsOf({
    labels: await api.paginate(api.rest.issues.listLabelsForRepo, { ...at, per_page: 100, ...SPARINGLY }),
  });
  const changes: Change[] = [];
  const problems: string[] = [];
  async function check(each: Wanted): Promise<void> {
    const issue = await issueIn(repo, each.number);
    const problem = issue ? await problemWith(app, repo, tree, issue) : "is not in this repository";
    if (issue && !problem) changes.push(...changeTo(issue, each, known));
    else problems.push(`#${each.number} ${problem}.`);
  }
  for (let from = 0; from < wanted.length; from += READS_AT_ONCE) {
    await Promise.all(wanted.slice(from, from + READS_AT_ONCE).map(check));
  }
  if (problems.length > 0) throw new ToolError(`Nothing was proposed. Leave these out:\n${problems.sort().join("\n")}`);
  if (changes.length === 0) throw new ToolError("Nothing was proposed, because the issues are like that already.");
  changes.sort((a, b) => a.number - b.number);
  return { changes, callId, proposedAt: app.runtime.clock.now(), question: batchQuestion(changes, known) };
}

async function problemWith(app: App, repo: Repo, tree: Tree, issue: Issue): Promise<string | undefined> {
  if (issue.pull_request) return "is a pull request";
  if (issue.number === homeOf(tree).issue.number) return "is this tree's own issue";
  if (issue.user?.login === (await app.botLogin())) return "is one of Cord's own issues";
  const other = await app.runtime.treeAt(placeOf(repo, issue.number));
  return other && !isFinished(other.root) ? "has another tree working on it" : undefined;
}

/** Leaves out whatever is so already, and spells labels as the repository does. */
function changeTo(issue: Issue, wanted: Wanted, known: string[]): Change[] {
  const has = labelsOf(issue);
  const among = (names: string[], name: string): string | undefined => names.find((each) => sameName(each, name));
  const add = wanted.add_labels
    .filter((name) => !among(has, name))
    .map((name) => among([...known, ...wanted.add_labels], name) ?? name);
  const change: Change = {
    number: issue.number,
    title: issue.title,
    before: snapshotOf(issue),
    add: [...new Set(add)],
    remove: has.filter((name) => among(wanted.remove_labels, name)),
    comment: cleanPlain(wanted.comment ?? "").trim() || undefined,
    close: issue.state === "open" ? wanted.close : undefined,
  };
  return change.add.length + change.remove.length > 0 || change.comment || change.close ? [change] : [];
}
