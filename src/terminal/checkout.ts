import { cp, mkdtemp, rm } from "node:fs/promises";
import { devNull, tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { Readable } from "node:stream";
import { MAX_INSTRUCTION_CHARS } from "../runtime/defaults.ts";
import type { FileChange, Surface } from "../runtime/surface.ts";
import type { Tree } from "../tree/tree.ts";
import type { Repository } from "../tree/types.ts";
import { cut, titleOf } from "../tree/view.ts";
import { git, gitOutput } from "./git.ts";

const SURFACE = "checkout";
const AUTHOR = { name: "Cord", email: "cord@localhost" };

/** Keeps a tree's commit from `git gc`, and shows in no list of branches, tags or stashes. */
const pinOf = (treeId: string): string => `refs/cord/${treeId}`;

/**
 * Pins the tracked files of the checkout around `folder`, as they are on disk, for the tree with this id.
 * Returns undefined if there is no checkout, or it has no commit.
 */
export async function pinCheckout(
  folder: string,
  treeId: string,
): Promise<{ repository: Repository; instructions: string } | undefined> {
  const query = ["rev-parse", "--show-toplevel", "--git-path", "index", "HEAD", "HEAD^{tree}"];
  const [top, index, head, headFiles] = (await git(folder, query).catch(() => "")).split("\n");
  if (!top || !index || !head) return undefined;

  const files = await writeWorkingFiles(top, resolve(folder, index));
  const pin = async (): Promise<string> => {
    const commit = files === headFiles ? head : await commitEdits(top, files, head);
    await git(top, ["update-ref", pinOf(treeId), commit]);
    return commit;
  };
  const [commit, agents, claude] = await Promise.all([
    pin(),
    readText(top, `${files}:AGENTS.md`),
    readText(top, `${files}:CLAUDE.md`),
  ]);
  return {
    repository: { surface: SURFACE, name: basename(top), commit, private: true },
    instructions: cut(agents || claude, MAX_INSTRUCTION_CHARS),
  };
}

/** Lets git collect the pinned commit. Call it once the tree will not run again. */
export async function unpinCheckout(folder: string, treeId: string): Promise<void> {
  await git(folder, ["update-ref", "-d", pinOf(treeId)]);
}

export function hasCommit(folder: string, commit: string): Promise<boolean> {
  return git(folder, ["cat-file", "-e", commit]).then(
    () => true,
    () => false,
  );
}

/** Stages every edit in a copy of the index. `git stash create` would rewrite the real one, and fails in a merge. */
async function writeWorkingFiles(top: string, index: string): Promise<string> {
  const scratch = await mkdtemp(join(tmpdir(), "cord-index-"));
  const env = { GIT_INDEX_FILE: join(scratch, "index") };
  try {
    // Git tells from the index's own time which entries it cannot trust.
    await cp(index, env.GIT_INDEX_FILE, { preserveTimestamps: true });
    await git(top, ["-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "add", "--update"], { env });
    return await git(top, ["write-tree"], { env });
  } finally {
    await rm(scratch, { recursive: true });
  }
}

function commitEdits(top: string, files: string, head: string): Promise<string> {
  const identity = ["-c", `user.name=${AUTHOR.name}`, "-c", `user.email=${AUTHOR.email}`];
  return git(top, [...identity, "commit-tree", files, "-p", head, "-m", "Uncommitted edits from before Cord started"]);
}

/** Follows links within the repository only. Anything but a file reads as empty. */
async function readText(top: string, object: string): Promise<string> {
  const output = await git(top, ["cat-file", "--batch=%(objecttype)", "--follow-symlinks"], { input: [`${object}\n`] });
  return output.startsWith("blob\n") ? output.slice("blob\n".length).trim() : "";
}

/** Serves pinned commits from the checkout around `folder`. */
export function checkoutSurface(folder: string): Surface {
  return {
    name: SURFACE,
    async archive({ commit }) {
      const gitFolder = await git(folder, ["rev-parse", "--absolute-git-dir"]);
      // Attributes would drop and rewrite files. With no working tree and no index, git finds none.
      const env = { GIT_DIR: gitFolder, GIT_WORK_TREE: gitFolder, GIT_INDEX_FILE: join(gitFolder, "cord-no-index") };
      const unconverted = ["-c", "core.autocrlf=false", "-c", `core.attributesFile=${devNull}`];
      const args = [...unconverted, "archive", "--worktree-attributes", "--format=tar", "--prefix=files/", commit];
      return Readable.from(gitOutput(gitFolder, args, { env }));
    },
  };
}

/**
 * Commits a finished tree's changes on a new branch and returns its name, or undefined if it changed nothing.
 * The same ending always gives the same commit, so a second call finds the branch that the first made.
 */
export async function leaveBranch(
  folder: string,
  tree: Tree,
  changesOf: (head: string) => Promise<FileChange[]>,
): Promise<string | undefined> {
  const { repository } = tree.header;
  const head = tree.root.endings?.at(-1)?.head;
  const changes = head ? await changesOf(head) : [];
  if (!repository || changes.length === 0) return undefined;

  const input = importScript(tree, repository, changes);
  const commit = await git(folder, ["fast-import", "--quiet", "--force"], { input });
  const words =
    titleOf(tree.root)
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]{1,12}/gu) ?? [];
  const stem = ["cord/", ...words.slice(0, 4).map((word) => `${word}-`), tree.id.slice(0, 8)].join("");
  const branches = async (...filter: string[]): Promise<string[]> =>
    (await git(folder, ["for-each-ref", "--format=%(refname:strip=2)", ...filter, `refs/heads/${stem}*`])).split("\n");
  const [[made], taken] = await Promise.all([branches("--contains", commit), branches()]);
  if (made) return made;

  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}-${number}`;
  await git(folder, ["branch", "--no-track", name, commit]);
  return name;
}

function* importScript(tree: Tree, { commit }: Repository, changes: FileChange[]): Generator<string | Buffer> {
  const data = (bytes: Buffer): (string | Buffer)[] => [`data ${bytes.length}\n`, bytes, "\n"];
  const quoted = (path: string): string => `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const seconds = Math.floor((tree.root.finishedAt ?? tree.header.createdAt) / 1000);
  yield `commit ${pinOf(tree.id)}\nmark :1\ncommitter ${AUTHOR.name} <${AUTHOR.email}> ${seconds} +0000\n`;
  yield* data(Buffer.from(`${cut(titleOf(tree.root).replace(/^#+ /, ""), 72)}\n\nCord tree ${tree.id}.\n`));
  yield `from ${commit}\n`;
  // Deletions first, since a file may have given way to a folder of the same name.
  for (const { path, deleted } of changes) if (deleted) yield `D ${quoted(path)}\n`;
  for (const change of changes) {
    if (!change.deleted) yield* [`M ${change.mode} inline ${quoted(change.path)}\n`, ...data(change.bytes)];
  }
  yield "\nget-mark :1\n";
}
