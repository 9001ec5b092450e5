import { mirrorJob } from "../runtime/jobs.ts";
import { treeScope } from "../runtime/records.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Tree } from "../tree/tree.ts";
import { type Node, type Person, ROOT } from "../tree/types.ts";
import type { Who } from "./access.ts";
import type { RepoRef } from "./client.ts";

export interface IssueRef {
  id: number;
  number: number;
}

/** What a tree keeps in `setup.surfaces.github`: its root issue, and the repository's settings when it started. */
export interface Home {
  repo: RepoRef;
  issue: IssueRef;
  url: string;
  author?: string;
  /** The newest event in the issue's history when the tree started. */
  lastEvent: number;
  label: string;
  maxSubIssues: number;
  whoMayStart: Who;
  whoMayAnswer: Who;
}

export function homeOf(tree: Tree): Home {
  return tree.setup.surfaces.github as Home;
}

/** By id, which outlives a rename. */
export function placeOf(repo: { id: number }, number: number): string {
  return `github:${repo.id}#${number}`;
}

export function personOf(login: string): Person {
  return { surface: "github", id: login, name: login };
}

/** The records of what a tree has posted. Each key is a kind of post, then a colon and a node's id if it has one. */
export function postsScope(treeId: string): string {
  return treeScope(treeId, "github");
}

/** What Cord has learnt about a tree from GitHub, apart from its posts. */
export function notesScope(treeId: string): string {
  return treeScope(treeId, "github-notes");
}

export interface Found {
  tree: Tree;
  node: Node;
  postKey: string;
}

/** The tree and node that an issue or a comment of Cord's shows. */
export async function findPost(runtime: Runtime, lookup: string): Promise<Found | undefined> {
  const [record] = await runtime.records.find(lookup);
  const tree = record && (await runtime.tree(record.scope.split("/", 1)[0] ?? ""));
  if (!tree) return undefined;
  const [kind, id] = record.key.split(":");
  return { tree, node: tree.node(kind === "task" || kind === "question" ? Number(id) : ROOT), postKey: record.key };
}

/** The newest tree that an issue belongs to, as its root or as a sub-issue. */
export async function findIssue(runtime: Runtime, repo: RepoRef, number: number): Promise<Found | undefined> {
  const place = placeOf(repo, number);
  const tree = await runtime.treeAt(place);
  return tree ? { tree, node: tree.root, postKey: "issue" } : findPost(runtime, place);
}

/** Has the mirror write a post again, because a person changed or deleted it. */
export function rewrite(runtime: Runtime, { tree, postKey }: Found, cause: string): Promise<void> {
  return runtime.records.set(notesScope(tree.id), `rewrite ${postKey}`, cause, {
    jobs: [mirrorJob("github", tree.id)],
  });
}

/** A tree that nobody can see stops spending, and its mirror rests until `regainSight`. */
export async function loseSight(runtime: Runtime, treeId: string, reason: string): Promise<void> {
  await runtime.submit(treeId, { type: "stop", node: ROOT, reason });
  await runtime.records.set(notesScope(treeId), "unreachable", true);
}

export async function regainSight(runtime: Runtime, treeId: string): Promise<void> {
  if (!(await runtime.records.get(notesScope(treeId), "unreachable"))) return;
  await runtime.records.set(notesScope(treeId), "unreachable", undefined, { jobs: [mirrorJob("github", treeId)] });
}
