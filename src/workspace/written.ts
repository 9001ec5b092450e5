import type { Dirent } from "node:fs";
import { lstat, readdir, readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { checkChangeSize, saveWithinLimits } from "./editing.ts";
import { limits } from "./limits.ts";
import type { Mounts } from "./mounts.ts";
import { protectedMessage, protection } from "./paths.ts";
import { git } from "./programs.ts";
import { type Content, EXECUTABLE, FILE, type Head, SYMLINK } from "./types.ts";
import { isGitPath } from "./unpack.ts";
import { checkFileSize, foldersOf, isSame, type View } from "./view.ts";

interface Survey {
  written: string[];
  deleted: string[];
  /** New files, and whole new folders, that .gitignore names. */
  ignored: string[];
}

/** Saves what a command did to the files, apart from changes to protected ones, which `notes` name. */
export async function keepChanges(view: View, mounts: Mounts): Promise<{ head: Head; notes: string[] }> {
  const { written, deleted } = await survey(view, mounts);
  const changes = new Map<string, Content | undefined>(deleted.map((path) => [path, undefined]));
  let totalBytes = 0;
  for (const path of written) {
    const content = await readWritten(mounts, path);
    if (isSame(content, await view.content(path))) continue;
    changes.set(path, content);
    totalBytes += content.bytes.length;
    checkChangeSize(changes.size, totalBytes);
  }
  const refused = [...changes.keys()].filter(await protection(view));
  for (const path of refused) changes.delete(path);
  for (const [path, content] of changes) await view.set(path, content);
  const notes = refused.slice(0, 10).map((path) => `Undone: ${protectedMessage(path)}`);
  return { head: changes.size ? await saveWithinLimits(view) : view.head, notes };
}

/** Walks only the folders that the command wrote in, a level at a time, and never enters an ignored one. */
export async function survey(view: View, mounts: Mounts): Promise<Survey> {
  const files = new Set(await view.pathsAt(""));
  const folders = new Set([...files].flatMap(foldersOf));
  const signal = AbortSignal.timeout(limits.surveyMs);
  const found: Survey = { written: [], deleted: [], ignored: [] };
  const touched = new Map<string, Dirent>();
  const namesLeft = new Map<string, Set<string>>();

  for (let level = [""]; level.length; ) {
    const entries = new Map<string, Dirent>();
    for (const folder of level) {
      signal.throwIfAborted();
      namesLeft.set(folder, new Set(await readdir(join(mounts.outsideDir, "work", folder))));
      for (const entry of await readdir(join(mounts.outsideDir, "memory/work", folder), { withFileTypes: true })) {
        if (!isGitPath(entry.name)) entries.set(join(folder, entry.name), entry);
      }
    }
    const unknown = [...entries].filter(([path, entry]) => !(entry.isDirectory() ? folders : files).has(path));
    const ignored = await ignoredAmong(
      unknown.map(([path]) => path),
      mounts,
      signal,
    );
    level = [];
    for (const [path, entry] of entries) {
      touched.set(path, entry);
      if (ignored.has(path)) found.ignored.push(path);
      else if (entry.isDirectory()) level.push(path);
      else if (isFileOrLink(entry)) found.written.push(path);
    }
  }

  // A folder that was removed and made again shows no trace of its old files, so they are looked for by name.
  function isGone(path: string): boolean {
    let folder = "";
    for (const name of path.split("/")) {
      const names = namesLeft.get(folder);
      if (!names) return touched.has(folder);
      if (!names.has(name)) return true;
      folder = folder ? `${folder}/${name}` : name;
    }
    const entry = touched.get(path);
    return entry !== undefined && !isFileOrLink(entry);
  }

  return { ...found, deleted: [...files].filter(isGone) };
}

function isFileOrLink(entry: Dirent): boolean {
  return entry.isFile() || entry.isSymbolicLink();
}

async function ignoredAmong(paths: string[], { dir, enter }: Mounts, signal: AbortSignal): Promise<Set<string>> {
  if (!paths.length) return new Set();
  const options = { cwd: dir, gitDir: join(dir, "git"), signal };
  await git(["init", "--bare", "--template="], options);
  const args = ["-C", join(dir, "work"), "--work-tree=.", "check-ignore", "--no-index", "--stdin", "-z"];
  const { stdout } = await git(args, { ...options, through: enter }, paths.map((path) => `./${path}\0`).join(""));
  return new Set(`${stdout}`.split("\0").map((path) => path.slice(2)));
}

async function readWritten({ outsideDir }: Mounts, path: string): Promise<Content> {
  const onDisk = join(outsideDir, "memory/work", path);
  const stats = await lstat(onDisk);
  if (stats.isSymbolicLink()) return { mode: SYMLINK, bytes: await readlink(onDisk, "buffer") };
  checkFileSize(path, stats.size);
  return { mode: stats.mode & 0o100 ? EXECUTABLE : FILE, bytes: await readFile(onDisk) };
}
