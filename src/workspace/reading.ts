import { matchGlob } from "./glob.ts";
import { limits } from "./limits.ts";
import { resolvePath } from "./paths.ts";
import { type Content, WorkspaceError } from "./types.ts";
import { isBinary, type View } from "./view.ts";

export interface ListInput {
  path?: string;
  /** A glob. */
  pattern?: string;
  /** How many entries to skip. */
  offset?: number;
}

export interface ReadInput {
  path: string;
  /** The first line to show, counting from 1. */
  offset?: number;
  limit?: number;
}

/** Lists every file when they fit on one page, and otherwise one level of the folder. */
export async function list(view: View, { path = "", pattern, offset = 0 }: ListInput): Promise<string> {
  const { folder, paths } = await select(view, path, pattern);
  if (!paths.length) return pattern ? `No files match ${pattern}.` : "The repository is empty.";
  const entries = pattern || paths.length <= limits.listEntries ? paths : oneLevel(paths, folder);
  if (offset >= entries.length) throw new WorkspaceError(`There are only ${entries.length} entries. Lower the offset.`);
  const shown = fitting(entries.slice(offset, offset + limits.listEntries));
  const next = offset + shown.length;
  if (next < entries.length) shown.push(`[${entries.length - next} more. Continue with offset ${next}.]`);
  return shown.join("\n");
}

export async function read(view: View, { path, offset = 1, limit = limits.readLines }: ReadInput): Promise<string> {
  const { bytes } = await existingFile(view, await resolvePath(view, path));
  if (isBinary(bytes)) return `${path} is a binary file of ${bytes.length} bytes.`;
  const lines = new TextDecoder().decode(bytes).split(/\r?\n/);
  if (lines.at(-1) === "") lines.pop();
  if (!lines.length) return `${path} is empty.`;
  if (offset > lines.length) throw new WorkspaceError(`${path} has only ${lines.length} lines. Lower the offset.`);
  const first = Math.max(offset, 1);
  const wanted = lines.slice(first - 1, first - 1 + Math.min(Math.max(limit, 1), limits.readLines));
  const shown = fitting(wanted.map((line, index) => `${first + index}\t${clip(line)}`));
  const next = first + shown.length;
  if (next <= lines.length) shown.push(`[The file has ${lines.length} lines. Continue with offset ${next}.]`);
  return shown.join("\n");
}

/** The files at or below the agent's path that match its glob. */
export async function select(view: View, given: string, glob?: string): Promise<{ folder: string; paths: string[] }> {
  const folder = await resolvePath(view, given);
  const paths = await view.pathsAt(folder);
  if (folder && !paths.length) throw missing(folder);
  return { folder, paths: glob ? await matchGlob(paths, glob, folder) : paths };
}

export async function existingFile(view: View, path: string): Promise<Content> {
  const content = await view.content(path);
  if (content) return content;
  await refuseFolder(view, path);
  throw missing(path);
}

export async function refuseFolder(view: View, path: string): Promise<void> {
  if (path && (await view.pathsAt(path)).every((each) => each === path)) return;
  throw new WorkspaceError(`${path || "The root"} is a folder. Name a file in it.`);
}

/** As many of the first lines as fit in one result. */
export function fitting(lines: string[]): string[] {
  let chars = 0;
  return lines.filter((line) => {
    chars += line.length + 1;
    return chars <= limits.outputChars;
  });
}

function missing(path: string): WorkspaceError {
  return new WorkspaceError(`${path} does not exist. List or search the files to find the right path.`);
}

function clip(line: string): string {
  if (line.length <= limits.lineChars) return line;
  const kept = line.slice(0, limits.lineChars).toWellFormed();
  return `${kept} [${line.length - limits.lineChars} more characters. Search to see other parts of this line.]`;
}

function oneLevel(paths: string[], folder: string): string[] {
  const counts = new Map<string, number>();
  for (const path of paths) {
    const name = path.slice(0, path.indexOf("/", folder.length + 1) + 1) || path;
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return [...counts].map(([name, count]) => (name.endsWith("/") ? `${name} (files: ${count})` : name));
}
