import { createHash } from "node:crypto";
import type { Posted } from "../runtime/mirror.ts";
import type { Tree } from "../tree/tree.ts";
import type { Ending } from "../tree/types.ts";
import type { App } from "./app.ts";
import { homeOf, type IssueRef, notesScope, postsScope } from "./home.ts";
import type { Records } from "./view.ts";

/** The workspace already refuses these. A file or link named `.github` would replace them all. */
const PROTECTED = /^\.github(?:$|\/(?:workflows|cord\.yml)(?:$|\/))/i;

/** What an ending changed, saved when it is first seen, because later work replaces the nodes' checks. */
export interface Summary {
  digest: string;
  files: { path: string; deleted?: true }[];
  checks: { node: string; command: string; exitCode: number; isFinal: boolean }[];
}

/** How a commit met the branch. Other people's commits are merged with it, unless they conflict. */
export interface Landing {
  how: "created" | "added" | "merged" | "conflict";
  /** The pull request had been closed or merged by then. */
  isAfterClose: boolean;
}

export interface PullRef extends IssueRef {
  isDraft: boolean;
}

/** One ending's changes, on their way to Cord's branch. */
export interface Delivery extends Summary {
  index: number;
  ending: Ending;
  /** The commit that the ending's files lie on. */
  base: string;
  /** The last delivery that reached the branch from the same base. */
  previous?: Delivery;
  state: "refused" | "unapproved" | "replaced" | "pending" | "conflict" | "pushed";
  /** Why it was refused. */
  reason?: string;
  commit?: string;
  landing?: Landing;
}

export interface Progress {
  deliveries: Delivery[];
  pull?: Posted<PullRef>;
}

/** With no slash, so that no branch named `cord` is in its way, and with a suffix that no other tree has. */
export function branchOf(tree: Tree): string {
  const suffix = createHash("sha256").update(`${tree.id} ${tree.header.createdAt}`).digest("hex").slice(0, 10);
  return `cord-${homeOf(tree).issue.number}-${suffix}`;
}

export function branchLookup(repo: { id: number }, branch: string): string {
  return `github:${repo.id} branch ${branch}`;
}

/** People in Slack need no access to the repository, so what follows from their words is pushed only once approved. */
export function wordsFromElsewhere(tree: Tree, { heard = {} }: Pick<Ending, "heard"> = tree.header): number {
  const counts = [[tree.setup.starter.surface, 1] as const, ...Object.entries(heard)];
  return counts.reduce((sum, [surface, count]) => (surface === "github" ? sum : sum + count), 0);
}

export function approvalKey(index: number): string {
  return `approval:${index}`;
}

export async function progressOf(app: App, tree: Tree, known?: Records): Promise<Progress> {
  const { records } = app.runtime;
  const endings = tree.root.endings ?? [];
  if (!tree.setup.changeCode || !endings.some(({ head }) => head)) return { deliveries: [] };
  const posted: ReadonlyMap<string, Posted<unknown>> = known ?? (await records.all(postsScope(tree.id)));
  const deliveries: Delivery[] = [];
  let approvedWords = 0;
  for (const [index, ending] of endings.entries()) {
    const { state, commit: base } = ending;
    if (state !== "complete" || !base) continue;
    const summary = await summaryOf(app, tree, ending, index);
    const previous = lastPushed(deliveries, base);
    if (previous ? previous.digest === summary.digest : summary.files.length === 0) continue;

    const made = posted.get(`commit:${index}`) as Posted<string> | undefined;
    const pushed = posted.get(`push:${index}`) as Posted<Landing> | undefined;
    const guarded = summary.files.find(({ path }) => PROTECTED.test(path.normalize("NFKC")));
    const reason = guarded ? `Cord may not change ${guarded.path}.` : (made?.rejected ?? pushed?.rejected);
    const isReplaced = ending.outdated || endings.slice(index + 1).some((later) => later.state === "complete");
    const words = wordsFromElsewhere(tree, ending);
    if (words > approvedWords && (await records.get(notesScope(tree.id), approvalKey(index)))) approvedWords = words;
    const delivery: Delivery = { ...summary, index, ending, base, previous, reason, state: "pending" };
    deliveries.push(Object.assign(delivery, { commit: made?.ref, landing: pushed?.ref }));
    if (pushed?.ref) delivery.state = pushed.ref.how === "conflict" ? "conflict" : "pushed";
    else if (reason) delivery.state = "refused";
    else if (isReplaced && !made?.ref) delivery.state = "replaced";
    else if (words > approvedWords) delivery.state = "unapproved";
  }
  return { deliveries, pull: posted.get("pull") as Posted<PullRef> | undefined };
}

export function lastPushed(deliveries: Delivery[], base: string | undefined): Delivery | undefined {
  return deliveries.findLast((each) => each.state === "pushed" && each.base === base);
}

async function summaryOf(app: App, tree: Tree, { head }: Ending, index: number): Promise<Summary> {
  const [scope, key] = [notesScope(tree.id), `changes ${index}`];
  const saved = await app.runtime.records.get<Summary>(scope, key);
  if (saved) return saved;
  const changes = head ? await app.changesOf(tree, head) : [];
  const hash = createHash("sha256");
  for (const change of changes) {
    hash.update(`${change.path}\0`);
    if (change.deleted) hash.update("deleted\0");
    else hash.update(`${change.mode} ${change.bytes.length}\0`).update(change.bytes);
  }
  const summary: Summary = {
    digest: hash.digest("hex"),
    files: changes.map(({ path, deleted }) => ({ path, deleted })),
    checks: tree.nodes().flatMap(({ name, attempt }) =>
      (attempt?.checks ?? []).map(({ command, exitCode, head: checked }) => ({
        node: name,
        command,
        exitCode,
        isFinal: head !== undefined && checked === head,
      })),
    ),
  };
  await app.runtime.records.set(scope, key, summary);
  return summary;
}
