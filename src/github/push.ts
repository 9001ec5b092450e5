import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { type Post, Rejected } from "../runtime/mirror.ts";
import type { FileChange } from "../runtime/surface.ts";
import { type Repo, Unreachable, unlessMissing } from "./client.ts";
import { branchLookup, branchOf, type Delivery, type Landing, type PullRef } from "./deliveries.ts";
import { notesScope } from "./home.ts";
import { commitMessage, MERGE_MESSAGE } from "./pull-wording.ts";
import type { View } from "./view.ts";

/** Text up to this total rides in the request for the tree. Each other file costs a request of its own. */
const INLINE_BYTES = 4 * 1024 * 1024;

type TreeEntry = NonNullable<Parameters<Repo["api"]["rest"]["git"]["createTree"]>[0]>["tree"][number];

/**
 * A commit of exactly the files that the tree ended with. It is on no branch until its id has been recorded, so one
 * that is made twice is never seen twice.
 */
export function commitPost(view: View, delivery: Delivery): Post<string> {
  const { app, repo, tree } = view;
  const { git } = repo.api.rest;
  const { index, ending, base, previous } = delivery;
  return {
    key: `commit:${index}`,
    content: null,
    // Here, because CI can report on the push before the push has been recorded.
    lookup: () => branchLookup(repo, branchOf(tree)),
    async create() {
      const entries = await entriesOf(view, ending.head ? await app.changesOf(tree, ending.head) : []);
      const pinned = (await git.getCommit({ ...repo.at, commit_sha: base })).data.tree;
      const files =
        entries.length > 0 ? (await git.createTree({ ...repo.at, base_tree: pinned.sha, tree: entries })).data : pinned;
      // A branch that is back at the base has had Cord's commits taken off, and a child of them would restore them.
      const parent = previous?.commit && (await tipOf(repo, branchOf(tree))) !== base ? previous.commit : base;
      const commit = { tree: files.sha, parents: [parent], message: commitMessage(view, delivery) };
      return (await git.createCommit({ ...repo.at, ...commit })).data.sha;
    },
  };
}

async function entriesOf(view: View, changes: FileChange[]): Promise<TreeEntry[]> {
  // Deletions go first, in case a file takes the place of a folder.
  const entries = changes.flatMap(({ path, deleted }): TreeEntry[] =>
    deleted ? [{ path, mode: "100644", type: "blob", sha: null }] : [],
  );
  let roomBytes = INLINE_BYTES;
  for (const change of changes) {
    if (change.deleted) continue;
    const { path, mode, bytes } = change;
    const isInline = bytes.length <= roomBytes && isUtf8(bytes) && !bytes.includes(0);
    if (isInline) roomBytes -= bytes.length;
    const source = isInline ? { content: bytes.toString() } : { sha: await upload(view, bytes) };
    entries.push({ path, mode: mode as TreeEntry["mode"], type: "blob", ...source });
  }
  return entries;
}

/** Remembered, so that a commit which meets a rate limit carries on where it stopped. */
async function upload({ app: { runtime }, repo, tree }: View, bytes: Buffer): Promise<string> {
  const [scope, key] = [notesScope(tree.id), `blob ${createHash("sha256").update(bytes).digest("hex")}`];
  const known = await runtime.records.get<string>(scope, key);
  if (known) return known;
  const blob = { ...repo.at, content: bytes.toString("base64"), encoding: "base64" };
  const { sha } = (await repo.api.rest.git.createBlob(blob)).data;
  await runtime.records.set(scope, key, sha);
  return sha;
}

/** Each way of landing changes nothing when it is repeated, and none can drop a commit from the branch. */
export function pushPost({ repo, tree }: View, index: number, commit: string, pull?: PullRef): Post<Landing> {
  return {
    key: `push:${index}`,
    content: null,
    async create() {
      const isAfterClose = pull !== undefined && !(await isOpen(repo, pull.number));
      return { how: await land(repo, branchOf(tree), commit), isAfterClose };
    },
  };
}

async function land(repo: Repo, branch: string, sha: string): Promise<Landing["how"]> {
  const { api, at } = repo;
  const tip = await tipOf(repo, branch);
  try {
    if (tip) await api.rest.git.updateRef({ ...at, ref: `heads/${branch}`, sha, force: false });
    else await api.rest.git.createRef({ ...at, ref: `refs/heads/${branch}`, sha });
    return tip ? "added" : "created";
  } catch (error) {
    if (!(error instanceof Rejected)) throw error;
    if ((await tipOf(repo, branch)) !== tip) return land(repo, branch, sha);
    if (!/fast.forward/i.test(error.message)) throw error;
  }
  try {
    await api.rest.repos.merge({ ...at, base: branch, head: sha, commit_message: MERGE_MESSAGE });
    return "merged";
  } catch (error) {
    if (error instanceof Unreachable && error.status === 409 && /conflict/i.test(error.message)) return "conflict";
    throw error;
  }
}

export async function tipOf({ api, at }: Repo, branch: string): Promise<string | undefined> {
  return (await unlessMissing(api.rest.git.getRef({ ...at, ref: `heads/${branch}` })))?.data.object.sha;
}

export async function isOpen({ api, at }: Repo, number: number): Promise<boolean> {
  return (await unlessMissing(api.rest.pulls.get({ ...at, pull_number: number })))?.data.state === "open";
}
