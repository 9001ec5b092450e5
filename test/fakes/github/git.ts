// One repository's objects, under the ids that git would give them.
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { applyPatch, structuredPatch } from "diff";
import { Header, Pax } from "tar";

export type Entry = { mode: string; sha: string };
/** Every file below a tree, by path. */
export type Tree = Map<string, Entry>;
export type Commit = { sha: string; tree: string; parents: string[]; message: string; author: string; at: number };
/** Contents by path. Null deletes the file. */
export type Files = Record<string, string | Uint8Array | { content: string | Uint8Array; mode: string } | null>;

export const DIRECTORY = "040000";
export const SYMLINK = "120000";

const objectId = (type: string, bytes: Buffer) =>
  createHash("sha1").update(`${type} ${bytes.length}\0`).update(bytes).digest("hex");

export class Git {
  blobs = new Map<string, Buffer>();
  trees = new Map<string, Tree>();
  commits = new Map<string, Commit>();
  /** Keyed like `heads/main`. */
  refs = new Map<string, string>();
  #listings = new Map<string, [string, Entry][]>();

  addBlob(bytes: Buffer) {
    const sha = objectId("blob", bytes);
    this.blobs.set(sha, bytes);
    return sha;
  }

  addTree(files: Tree): string {
    const folders = new Map<string, Tree>();
    const entries: [string, Entry][] = [];
    for (const [path, entry] of files) {
      const [first, ...rest] = path.split("/") as [string, ...string[]];
      if (rest.length === 0) entries.push([first, entry]);
      else folders.set(first, (folders.get(first) ?? new Map()).set(rest.join("/"), entry));
    }
    for (const [name, folder] of folders) entries.push([name, { mode: DIRECTORY, sha: this.addTree(folder) }]);
    const sortKey = ([name, { mode }]: [string, Entry]) => Buffer.from(mode === DIRECTORY ? `${name}/` : name);
    entries.sort((a, b) => Buffer.compare(sortKey(a), sortKey(b)));
    const rows = entries.flatMap(([name, { mode, sha }]) => [
      Buffer.from(`${Number(mode)} ${name}\0`),
      Buffer.from(sha, "hex"),
    ]);
    const sha = objectId("tree", Buffer.concat(rows));
    this.trees.set(sha, files);
    this.#listings.set(sha, entries);
    return sha;
  }

  addCommit(commit: Omit<Commit, "sha">) {
    const who = `${commit.author} <${commit.author}@example.com> ${commit.at / 1000} +0000`;
    const parents = commit.parents.map((parent) => `parent ${parent}\n`).join("");
    const text = `tree ${commit.tree}\n${parents}author ${who}\ncommitter ${who}\n\n${commit.message}`;
    const stored = { ...commit, sha: objectId("commit", Buffer.from(text)) };
    this.commits.set(stored.sha, stored);
    return stored;
  }

  commitFiles(parent: Commit | undefined, changes: Files, details: Pick<Commit, "message" | "author" | "at">) {
    const files = new Map(this.filesOf(parent));
    for (const [path, change] of Object.entries(changes)) {
      const file = typeof change === "string" || change instanceof Uint8Array ? { content: change, mode: "" } : change;
      const mode = file?.mode || files.get(path)?.mode || "100644";
      if (file) files.set(path, { mode, sha: this.addBlob(Buffer.from(file.content)) });
      else files.delete(path);
    }
    return this.addCommit({ ...details, tree: this.addTree(files), parents: parent ? [parent.sha] : [] });
  }

  resolve(name: string) {
    const ref = name.replace(/^refs\//, "");
    return this.commits.get(this.refs.get(ref) ?? this.refs.get(`heads/${ref}`) ?? this.refs.get(`tags/${ref}`) ?? ref);
  }

  filesOf(commit: Commit | undefined): Tree {
    return commit ? this.trees.get(commit.tree)! : new Map();
  }

  list(tree: string, recursive: boolean, prefix = ""): (Entry & { path: string })[] {
    return this.#listings.get(tree)!.flatMap(([name, entry]) => {
      const below = recursive && entry.mode === DIRECTORY ? this.list(entry.sha, true, `${prefix}${name}/`) : [];
      return [{ ...entry, path: prefix + name }, ...below];
    });
  }

  /** A commit and its ancestors, newest first. */
  history(commit: Commit) {
    const seen = new Set([commit]);
    for (const { parents } of seen) for (const parent of parents) seen.add(this.commits.get(parent)!);
    return [...seen];
  }

  compare(base: Commit, head: Commit) {
    const [ours, theirs] = [this.history(base), this.history(head)];
    const mergeBase = theirs.find((commit) => ours.includes(commit));
    const ahead = theirs.filter((commit) => !ours.includes(commit)).reverse();
    const behind = ours.filter((commit) => !theirs.includes(commit));
    return { mergeBase, ahead, behind, files: this.changes(mergeBase, head) };
  }

  /** Nothing, when the two conflict. */
  merge(ours: Commit, theirs: Commit) {
    const { mergeBase, files: changed } = this.compare(ours, theirs);
    const files = new Map(this.filesOf(ours));
    for (const { filename } of changed) {
      const sides = [mergeBase, ours, theirs].map((commit) => this.filesOf(commit).get(filename));
      const [old, mine, other] = sides.map((entry) => this.blobs.get(entry?.sha ?? "")?.toString());
      if (mine === old || mine === other) {
        if (sides[2]) files.set(filename, sides[2]);
        else files.delete(filename);
        continue;
      }
      if (old === undefined || mine === undefined || other === undefined) return undefined;
      const merged = applyPatch(mine, structuredPatch("", "", old, other, "", "", { context: 1 }));
      if (merged === false) return undefined;
      files.set(filename, { mode: sides[1]!.mode, sha: this.addBlob(Buffer.from(merged)) });
    }
    return files;
  }

  changes(from: Commit | undefined, to: Commit) {
    const [before, after] = [this.filesOf(from), this.filesOf(to)];
    return [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((filename) => {
      const [old, now] = [before.get(filename), after.get(filename)];
      if (old?.sha === now?.sha && old?.mode === now?.mode) return [];
      const [a, b] = [old, now].map((entry) => this.blobs.get(entry?.sha ?? "")?.toString() ?? "") as [string, string];
      const hunks = (a + b).includes("\0") ? [] : structuredPatch("", "", a, b, "", "", { context: 3 }).hunks;
      const range = (start, count) => `${count ? start : start - 1},${count}`;
      const lines = hunks.flatMap((hunk) => [
        `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
        ...hunk.lines,
      ]);
      const additions = lines.filter((line) => line[0] === "+").length;
      const deletions = lines.filter((line) => line[0] === "-").length;
      const status = old && now ? "modified" : now ? "added" : "removed";
      const patch = lines.join("\n") || undefined;
      return [
        { filename, sha: (now ?? old)!.sha, status, additions, deletions, changes: additions + deletions, patch },
      ];
    });
  }

  tarball(commit: Commit, folder: string) {
    const member = (fields: ConstructorParameters<typeof Pax>[0] & object, bytes: Buffer = Buffer.alloc(0)) => {
      const header = new Header({ ...fields, size: bytes.length, mtime: new Date(commit.at) });
      const extended = header.encode() ? [new Pax({ path: fields.path, linkpath: fields.linkpath }).encode()] : [];
      return [...extended, header.block!, bytes, Buffer.alloc(-bytes.length & 511)];
    };
    const members = this.list(commit.tree, true, `${folder}/`).flatMap(({ path, mode, sha }) => {
      const bytes = this.blobs.get(sha);
      if (!bytes) return member({ path: `${path}/`, type: "Directory", mode: 0o775 });
      if (mode === SYMLINK) return member({ path, type: "SymbolicLink", mode: 0o777, linkpath: bytes.toString() });
      return member({ path, type: "File", mode: mode === "100755" ? 0o775 : 0o664 }, bytes);
    });
    const root = member({ path: `${folder}/`, type: "Directory", mode: 0o775 });
    const preamble = new Pax({ comment: commit.sha }, true).encode();
    return gzipSync(Buffer.concat([preamble, ...root, ...members, Buffer.alloc(1024)]));
  }
}
