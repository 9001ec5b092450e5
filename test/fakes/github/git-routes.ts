import { moveRef } from "./actions.ts";
import { type Call, created, needing, page, Reply, redirect } from "./call.ts";
import { type Commit, DIRECTORY, type Entry, type Git, SYMLINK, type Tree } from "./git.ts";
import * as view from "./views.ts";
import { found, invalid, Refusal } from "./world.ts";

const raw = (bytes: Uint8Array) => new Reply(200, bytes, { "content-type": "text/plain; charset=utf-8" });
const base64 = (bytes: Buffer) => bytes.toString("base64").replace(/.{1,60}/g, "$&\n");

export const wantsDiff = ({ accept }: Call) => /\.diff\b/.test(accept);

export function diff(files: ReturnType<Git["changes"]>) {
  const sections = files.map(({ filename, status, patch }) => {
    const from = status === "added" ? "/dev/null" : `a/${filename}`;
    const to = status === "removed" ? "/dev/null" : `b/${filename}`;
    const change = patch ? `--- ${from}\n+++ ${to}\n${patch}` : `Binary files ${from} and ${to} differ`;
    return `diff --git a/${filename} b/${filename}\n${change}\n`;
  });
  return raw(Buffer.from(sections.join("")));
}

function gitOf({ repo }: Call) {
  if (repo.git.refs.size === 0) throw new Refusal(409, "Git Repository is empty.");
  return repo.git;
}

function gitCommit({ world, repo }: Call, { sha, tree, parents, message, author, at }: Commit) {
  const person = { name: author, email: `${author}@example.com`, date: view.time(at) };
  return {
    sha,
    message,
    author: person,
    committer: person,
    tree: { sha: tree },
    parents: parents.map((parent) => ({ sha: parent })),
    html_url: `${view.webUrl(world, repo)}/commit/${sha}`,
  };
}

export function repoCommit(call: Call, stored: Commit) {
  const { sha, parents, html_url, ...commit } = gitCommit(call, stored);
  return { sha, parents, html_url, commit, author: view.user(call.world, stored.author) };
}

const changesOf = (git: Git, commit: Commit) => git.changes(git.commits.get(commit.parents[0] ?? ""), commit);

function showRef({ repo }: Call, ref: string) {
  return { ref: `refs/${ref}`, object: { type: "commit", sha: found(repo.git.refs.get(ref)) } };
}

function showTree(git: Git, sha: string, recursive: boolean) {
  const tree = git.list(sha, recursive).map((entry) => ({
    ...entry,
    type: entry.mode === DIRECTORY ? "tree" : "blob",
    size: git.blobs.get(entry.sha)?.length,
  }));
  return { sha, tree, truncated: false };
}

function createTree(call: Call) {
  const git = gitOf(call);
  const { base_tree, tree } = call.body;
  if (tree.length === 0) invalid("Invalid tree info");
  // Without a base, the new tree holds only what is listed.
  const base = base_tree && (git.trees.get(git.commits.get(base_tree)?.tree ?? base_tree) ?? invalid("Bad base_tree"));
  const files: Tree = new Map(base || []);
  for (const { path, mode, sha, content } of tree) {
    if (!path || !mode) invalid("Must supply tree.path and tree.mode");
    if (path.split("/").some((part) => ["", ".", "..", ".git"].includes(part))) invalid("Malformed tree.path");
    if ((sha === undefined) === (content === undefined)) invalid("Must supply either tree.sha or tree.content");
    const replaced = [...files.keys()].filter((other) => other === path || other.startsWith(`${path}/`));
    if (sha === null && replaced.length === 0) invalid("GitRPC::BadObjectState");
    for (const other of replaced) files.delete(other);
    if (sha === null) continue;
    if (mode === DIRECTORY)
      for (const [name, entry] of git.trees.get(sha) ?? invalid(`${sha} is not a tree`))
        files.set(`${path}/${name}`, entry);
    else if (sha && !git.blobs.has(sha)) invalid(`${sha} is not a valid blob`);
    else files.set(path, { mode, sha: sha ?? git.addBlob(Buffer.from(content)) });
  }
  return created(showTree(git, git.addTree(files), false));
}

function createCommit(call: Call) {
  const git = gitOf(call);
  const { message, tree, parents = [] } = call.body;
  if (!git.trees.has(tree)) invalid("Tree SHA does not exist");
  if (!parents.every((parent) => git.commits.has(parent)))
    invalid("Parent SHA does not exist or is not a commit object");
  return created(gitCommit(call, git.addCommit({ message, tree, parents, author: call.login, at: call.world.now() })));
}

function createRef(call: Call) {
  const git = gitOf(call);
  const ref = /^refs\/(\w+\/[^\s~^:?*[\\]+)$/.exec(call.body.ref)?.[1] ?? invalid("Not a valid ref name");
  if (git.refs.has(ref)) throw new Refusal(422, "Reference already exists");
  if ([...git.refs.keys()].some((other) => ref.startsWith(`${other}/`) || other.startsWith(`${ref}/`)))
    throw new Refusal(422, "Reference update failed");
  if (!git.commits.has(call.body.sha)) throw new Refusal(422, "Object does not exist");
  moveRef(call, call.repo, ref, call.body.sha);
  return created(showRef(call, ref));
}

function updateRef(call: Call) {
  const git = gitOf(call);
  const { ref } = call.params;
  const target = git.commits.get(call.body.sha);
  if (!git.refs.has(ref)) throw new Refusal(422, "Reference does not exist");
  if (!target) throw new Refusal(422, "Object does not exist");
  if (!call.body.force && !git.history(target).includes(git.resolve(ref)!))
    throw new Refusal(422, "Update is not a fast forward");
  moveRef(call, call.repo, ref, target.sha);
  return showRef(call, ref);
}

function merge(call: Call) {
  const git = gitOf(call);
  const ref = `heads/${call.body.base}`;
  const [base, head] = [found(git.resolve(ref)), found(git.resolve(call.body.head))];
  if (git.history(base).includes(head)) return undefined;
  const files = git.merge(base, head);
  if (!files) throw new Refusal(409, "Merge conflict");
  const details = { message: call.body.commit_message, author: call.login, at: call.world.now() };
  const commit = git.addCommit({ ...details, tree: git.addTree(files), parents: [base.sha, head.sha] });
  moveRef(call, call.repo, ref, commit.sha);
  return created(repoCommit(call, commit));
}

function getContent({ repo: { git, defaultBranch }, params, query, accept }: Call) {
  const entries = git.list(found(git.resolve(query.ref ?? defaultBranch)).tree, true);
  const describe = ({ path, sha, mode }: Entry & { path: string }) => ({
    type: { [DIRECTORY]: "dir", [SYMLINK]: "symlink" }[mode] ?? "file",
    name: path.split("/").at(-1),
    path,
    sha,
    size: git.blobs.get(sha)?.length ?? 0,
  });
  const entry = params.path ? found(entries.find(({ path }) => path === params.path)) : undefined;
  const bytes = entry && git.blobs.get(entry.sha);
  if (!bytes) {
    const inside = entries.filter(({ path }) => path.split("/").slice(0, -1).join("/") === params.path);
    return inside.slice(0, 1000).map(describe);
  }
  if (/\.raw\b/.test(accept)) return raw(bytes);
  const inline = bytes.length <= 1024 * 1024;
  return { ...describe(entry), encoding: inline ? "base64" : "none", content: inline ? base64(bytes) : "" };
}

function listCommits(call: Call) {
  const git = gitOf(call);
  const { sha = call.repo.defaultBranch, path, author, since, until } = call.query;
  const touches = ({ filename }) => filename === path || filename.startsWith(`${path}/`);
  const commits = git
    .history(found(git.resolve(sha)))
    .filter(({ at }) => (!since || at >= Date.parse(since)) && (!until || at <= Date.parse(until)))
    .filter((commit) => (!author || commit.author === author) && (!path || changesOf(git, commit).some(touches)));
  return page(call, commits, (commit) => repoCommit(call, commit));
}

function getCommit(call: Call) {
  const git = gitOf(call);
  const commit = git.resolve(call.params.ref === "HEAD" ? call.repo.defaultBranch : call.params.ref);
  if (!commit) throw new Refusal(422, `No commit found for SHA: ${call.params.ref}`);
  if (/\.sha\b/.test(call.accept)) return raw(Buffer.from(commit.sha));
  const files = changesOf(git, commit);
  return wantsDiff(call) ? diff(files) : { ...repoCommit(call, commit), files };
}

function compare(call: Call) {
  const [base, head] = call.params.basehead.split("...").map((ref) => call.repo.git.resolve(ref));
  const { mergeBase, ahead, behind, files } = call.repo.git.compare(found(base), found(head));
  if (wantsDiff(call)) return diff(files);
  return {
    status: ahead.length ? (behind.length ? "diverged" : "ahead") : behind.length ? "behind" : "identical",
    ahead_by: ahead.length,
    behind_by: behind.length,
    total_commits: ahead.length,
    merge_base_commit: repoCommit(call, found(mergeBase)),
    commits: ahead.map((commit) => repoCommit(call, commit)),
    files,
  };
}

const handlers: Record<string, (call: Call) => unknown> = {
  "repos/get-content": getContent,
  "repos/list-commits": listCommits,
  "repos/merge": merge,
  "repos/get-commit": getCommit,
  "repos/compare-commits-with-basehead": compare,
  "repos/get-branch": (call) => {
    const { branch } = call.params;
    return {
      name: branch,
      protected: false,
      commit: repoCommit(call, found(call.repo.git.resolve(`heads/${branch}`))),
    };
  },
  "repos/download-tarball-archive": ({ world, repo, params }) => {
    const commit = found(repo.git.resolve(params.ref));
    const folder = `${repo.owner}-${repo.name}-${commit.sha.slice(0, 7)}`;
    return redirect(world.signedUrl(`${folder}.tar.gz`, repo.git.tarball(commit, folder), "application/x-gzip"));
  },
  "git/create-blob": (call) => {
    const { content, encoding = "utf-8" } = call.body;
    if (!["utf-8", "base64"].includes(encoding)) invalid("encoding must be 'utf-8' or 'base64'");
    return created({ sha: gitOf(call).addBlob(Buffer.from(content, encoding)) });
  },
  "git/get-blob": (call) => {
    const sha = call.params.file_sha;
    const bytes = found(gitOf(call).blobs.get(sha));
    return /\.raw\b/.test(call.accept)
      ? raw(bytes)
      : { sha, size: bytes.length, encoding: "base64", content: base64(bytes) };
  },
  "git/create-tree": createTree,
  "git/get-tree": (call) => {
    const git = gitOf(call);
    const sha = git.resolve(call.params.tree_sha)?.tree ?? call.params.tree_sha;
    found(git.trees.has(sha));
    return showTree(git, sha, "recursive" in call.query);
  },
  "git/create-commit": createCommit,
  "git/get-commit": (call) => gitCommit(call, found(gitOf(call).commits.get(call.params.commit_sha))),
  "git/get-ref": (call) => gitOf(call) && showRef(call, call.params.ref),
  "git/create-ref": createRef,
  "git/update-ref": updateRef,
};

export const gitRoutes = needing("contents", handlers);
