import { SYMLINK, WorkspaceError } from "./types.ts";
import { isGitPath } from "./unpack.ts";
import { isWithin, View } from "./view.ts";

const MAX_LINKS = 40;
const PROTECTED = [".github/workflows", ".github/cord.yml"];

/** Turns an agent's path into the real one, following symlinks within the view and never on disk. */
export async function resolvePath(view: View, given: string, { followLast = true } = {}): Promise<string> {
  if (given.includes("\0") || given.length > 1000 || given.split("/").some((name) => Buffer.byteLength(name) > 255)) {
    throw new WorkspaceError("That is not a valid path: it is too long or holds a null character.");
  }
  if (given.startsWith("/")) {
    throw new WorkspaceError(`${given} is an absolute path. Give a path from the repository's root, such as src/a.ts.`);
  }
  const { path, links } = await walk(view, given, followLast);
  if (links.length > MAX_LINKS) throw new WorkspaceError(`${given} is a loop of symlinks.`);
  if (path === undefined) {
    const how = links.length ? ` through the symlink ${links.at(-1)}` : "";
    throw new WorkspaceError(`${given} leaves the repository${how}. Only files inside it can be used.`);
  }
  if (isGitPath(path)) throw new WorkspaceError(`${given} is in .git, which is not among the repository's files.`);
  return path;
}

/** Tells which paths may never change: the protected ones, what they link to, and the folders above both. */
export async function protection(view: View): Promise<(path: string) => boolean> {
  const pinned = await View.open(view.repository, undefined);
  const roots = [...PROTECTED];
  for (const root of [...PROTECTED, ...(await pinned.pathsAt(".github/workflows"))]) {
    const { path, links } = await walk(pinned, root, true);
    roots.push(...links, ...(path ? [path] : []));
  }
  const folded = roots.map(fold);
  return (path) => folded.some((root) => isWithin(fold(path), root) || isWithin(root, fold(path)));
}

export function protectedMessage(path: string): string {
  return `${path} cannot be changed: ${PROTECTED.join(" and ")} are protected. Describe the change for a person to make.`;
}

function fold(path: string): string {
  return path.normalize("NFKC").toLowerCase();
}

/** There is no `path` when the way leads out of the repository. */
async function walk(view: View, given: string, followLast: boolean): Promise<{ path?: string; links: string[] }> {
  const ahead = given.split("/");
  const behind: string[] = [];
  const links: string[] = [];
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    if (name === "" || name === ".") continue;
    if (name === "..") {
      if (behind.pop() === undefined) return { links };
      continue;
    }
    const path = [...behind, name].join("/");
    if ((await view.stat(path))?.mode === SYMLINK && (followLast || ahead.length)) {
      const target = String((await view.content(path))?.bytes);
      if (links.push(path) > MAX_LINKS || target.startsWith("/")) return { links };
      ahead.unshift(...target.split("/"));
    } else behind.push(name);
  }
  return { path: behind.join("/"), links };
}
