import { spawn } from "node:child_process";
import { once } from "node:events";
import { link, mkdir, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { limits } from "./limits.ts";
import { runTool } from "./programs.ts";
import { foldersOf, type View } from "./view.ts";

// Everything that a command can write is on one tmpfs, so it has a hard limit and vanishes with the namespace.
// The namespace lasts until `cat` loses its input, which also happens when Cord dies.
const MOUNT = `
mkdir -p changes setup/work setup/home memory work home
mount -t tmpfs -o size=$1,nr_inodes=500k,mode=700 tmpfs memory
(cd memory && mkdir work work.tmp home home.tmp tmp shm)
mount -t overlay -o userxattr,lowerdir=changes:setup/work:pinned,upperdir=memory/work,workdir=memory/work.tmp overlay work
mount -t overlay -o userxattr,lowerdir=setup/home,upperdir=memory/home,workdir=memory/home.tmp overlay home
echo ready
exec cat`;

/** A private mount namespace in which a node's files are stacked over the pinned commit, with nothing copied. */
export interface Mounts {
  /** Holds `work` and `home`, and under `memory` what has been written to each. */
  dir: string;
  /** `dir` as this process reaches it, from outside the namespace. */
  outsideDir: string;
  /** Put before a program to start it in the namespace. */
  enter: string[];
}

export function withMounts<T>(
  view: View,
  setupDir: string | undefined,
  use: (mounts: Mounts) => Promise<T>,
): Promise<T> {
  return view.repository.cache.withScratch(async (dir) => {
    await symlink((await view.copy()).filesDir, join(dir, "pinned"));
    if (setupDir) await symlink(setupDir, join(dir, "setup"));
    await view.writeOut(view.snapshot.overlay.keys(), join(dir, "changes"));
    await maskDeleted(view, dir);
    return inNamespace(dir, use);
  });
}

/** Stacks `changes` over `pinned`, which are folders in `dir`, for as long as `use` lasts. */
export async function inNamespace<T>(dir: string, use: (mounts: Mounts) => Promise<T>): Promise<T> {
  const args = ["--map-root-user", "--mount", "sh", "-ec", MOUNT, "sh", `${limits.commandDiskBytes}`];
  const holder = spawn("unshare", args, { cwd: dir, env: { PATH: process.env.PATH }, detached: true });
  const ended = Promise.all([text(holder.stderr), once(holder, "close")]);
  const failed = ended.then(([stderr]) => Promise.reject(new Error(`The sandbox did not start: ${stderr.trim()}`)));
  await Promise.race([once(holder.stdout, "data"), failed]);
  const enter = ["nsenter", `--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials"];
  return use({ dir, outsideDir: `/proc/${holder.pid}/cwd`, enter }).finally(() => {
    holder.kill("SIGKILL");
    return ended;
  });
}

/** Overlayfs hides a lower file or folder behind a character device numbered 0, 0. */
async function maskDeleted(view: View, dir: string): Promise<void> {
  const deleted = [...view.snapshot.overlay].filter(([, entry]) => !entry).map(([path]) => path);
  if (!deleted.length) return;
  const files = new Set(await view.pathsAt(""));
  const folders = new Set([...files].flatMap(foldersOf));
  const masked = new Set(deleted.map((path) => [...foldersOf(path), path].find((each) => !folders.has(each))));
  const mask = join(dir, "mask");
  await runTool(["mknod", mask, "c", "0", "0"]);
  for (const path of masked) {
    if (path === undefined || files.has(path)) continue;
    await mkdir(dirname(join(dir, "changes", path)), { recursive: true });
    await link(mask, join(dir, "changes", path));
  }
}
