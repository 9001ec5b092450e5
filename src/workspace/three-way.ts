import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { git } from "./programs.ts";
import { type Content, SYMLINK } from "./types.ts";
import { foldersOf, isBinary, isSame, View } from "./view.ts";

// The markers name no node, so that one conflict looks the same to everyone who meets it, and merges as one change.
export const MARKER = /^(<{7} yours|>{7} incoming)\r?$/m;

const EXPLANATIONS = {
  text: "you and LABEL changed the same lines. Edit the file to settle each part between <<<<<<< and >>>>>>>.",
  added: "you and LABEL both created it. Edit the file to settle each part between <<<<<<< and >>>>>>>.",
  weDeleted: "you deleted it and LABEL changed it. The changed file was kept: delete it again if it should go.",
  theyDeleted: "you changed it and LABEL deleted it. Your file was kept: delete it if it should go.",
  binary: "you and LABEL both changed it, and it cannot be merged as text. Your version was kept.",
  mode: "you and LABEL both created it, but only one as an executable. Your mode was kept.",
  folder:
    "it is a file for one of you and LABEL, and a folder for the other. The file was renamed to end in ~conflict.",
};

export interface Conflict {
  path: string;
  kind: keyof typeof EXPLANATIONS;
}

export interface Combined {
  view: View;
  conflicts: Conflict[];
}

export function explain({ path, kind }: Conflict, label: string): string {
  return `${path}: ${EXPLANATIONS[kind].replace("LABEL", () => label)}`;
}

export function leavesMarkers({ kind }: Conflict): boolean {
  return kind === "text" || kind === "added";
}

/** Applies the difference between `base` and `theirs` to `ours`, in a new view that is not yet saved. */
export async function threeWay(base: View, ours: View, theirs: View): Promise<Combined> {
  const overlay = new Map(ours.snapshot.overlay);
  const view = new View(ours.repository, ours.head, { ...ours.snapshot, overlay });
  const conflicts: Conflict[] = [];
  const paths = [...new Set([base, ours, theirs].flatMap((side) => [...side.snapshot.overlay.keys()]))].sort();
  for (const path of paths) {
    if (agree(theirs, base, path) || agree(theirs, ours, path)) continue;
    if (agree(ours, base, path)) {
      adopt(view, theirs, path);
      continue;
    }
    const sides = await Promise.all([base.content(path), ours.content(path), theirs.content(path)]);
    const { content, kind } = await mergeFile(view, ...sides);
    if (!isSame(content, sides[1])) await view.set(path, content);
    if (kind) conflicts.push({ path, kind });
  }
  conflicts.push(...(await moveFilesOffFolders(view, paths)));
  const marked = conflicts.filter(leavesMarkers).map(({ path }) => path);
  view.snapshot.marked = [...new Set([...ours.snapshot.marked, ...theirs.snapshot.marked, ...marked])];
  return { view, conflicts };
}

export function adopt(view: View, from: View, path: string): void {
  const entry = from.snapshot.overlay.get(path);
  if (entry === undefined) view.snapshot.overlay.delete(path);
  else view.snapshot.overlay.set(path, entry);
}

function agree(a: View, b: View, path: string): boolean {
  const [x, y] = [a.snapshot.overlay.get(path), b.snapshot.overlay.get(path)];
  return x && y ? x.blob === y.blob && x.mode === y.mode : x === y;
}

async function mergeFile(
  view: View,
  base: Content | undefined,
  ours: Content | undefined,
  theirs: Content | undefined,
): Promise<{ content: Content | undefined; kind?: Conflict["kind"] }> {
  if (!ours) return { content: theirs, kind: "weDeleted" };
  if (!theirs) return { content: ours, kind: "theyDeleted" };
  if ([base, ours, theirs].some((side) => side?.mode === SYMLINK)) return { content: ours, kind: "binary" };
  const mode = ours.mode === base?.mode ? theirs.mode : ours.mode;
  const modeConflict = !base && ours.mode !== theirs.mode ? "mode" : undefined;
  if (base?.bytes.equals(ours.bytes)) return { content: { mode, bytes: theirs.bytes } };
  if (base?.bytes.equals(theirs.bytes) || ours.bytes.equals(theirs.bytes)) {
    return { content: { mode, bytes: ours.bytes }, kind: modeConflict };
  }
  if ([base, ours, theirs].some((side) => side && isBinary(side.bytes))) return { content: ours, kind: "binary" };

  const { code, stdout } = await view.repository.cache.withScratch(async (cwd) => {
    const files = Object.entries({ yours: ours, base, incoming: theirs });
    await Promise.all(files.map(([name, side]) => writeFile(join(cwd, name), side?.bytes ?? "")));
    return git(["merge-file", "--stdout", "yours", "base", "incoming"], { cwd });
  });
  return { content: { mode, bytes: stdout }, kind: code === 0 ? modeConflict : base ? "text" : "added" };
}

async function moveFilesOffFolders(view: View, changed: string[]): Promise<Conflict[]> {
  const files = [];
  for (const path of changed) if (await view.stat(path)) files.push(path);
  const folders = new Set(files.flatMap(foldersOf));
  const clashes = files.filter((path) => folders.has(path));
  for (const path of clashes) {
    let aside = `${path}~conflict`;
    while ((await view.pathsAt(aside)).length) aside += "~conflict";
    await view.set(aside, await view.content(path));
    await view.set(path, undefined);
  }
  return clashes.map((path) => ({ path, kind: "folder" }));
}
