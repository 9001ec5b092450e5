import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { checkPattern } from "./glob.ts";
import { limits } from "./limits.ts";
import { startGit } from "./programs.ts";
import { fitting, select } from "./reading.ts";
import { WorkspaceError } from "./types.ts";
import type { View } from "./view.ts";

const EXCERPT_BYTES = 300;

export interface SearchInput {
  /** Exact text, or a Perl-style regular expression if `regex` is set. */
  pattern: string;
  regex?: boolean;
  ignoreCase?: boolean;
  path?: string;
  glob?: string;
  /** How many matches to skip. */
  offset?: number;
}

export async function search(view: View, input: SearchInput, signal?: AbortSignal): Promise<string> {
  checkPattern(input.pattern);
  const { offset = 0 } = input;
  const { folder, paths } = await select(view, input.path ?? "", input.glob);
  if (!paths.length && input.glob) return `No files match ${input.glob}.`;
  const changed = new Set(paths.filter((path) => view.snapshot.overlay.has(path)));
  const unchanged = new Set(paths.filter((path) => !changed.has(path)));
  const args = grepArguments(input, folder);
  const timeout = AbortSignal.timeout(limits.searchMs);
  const stop = AbortSignal.any(signal ? [signal, timeout] : [timeout]);
  const matches: string[] = [];
  let seen = 0;

  async function collect(dir: string, wanted: Set<string>): Promise<void> {
    for await (const match of grep(args, dir, wanted, stop)) {
      if (++seen > offset && matches.push(match) > limits.searchMatches) return;
    }
  }

  try {
    if (changed.size) {
      await view.repository.cache.withScratch(async (dir) => {
        await view.writeOut(changed, dir);
        await collect(dir, changed);
      });
    }
    if (unchanged.size) await collect((await view.copy()).filesDir, unchanged);
  } catch (error) {
    signal?.throwIfAborted();
    if (!timeout.aborted) throw error;
    throw new WorkspaceError("The search took too long. Simplify the pattern or narrow the path.");
  }
  if (!matches.length) return input.regex ? "No matches." : "No matches for that exact text.";
  const shown = fitting(matches.slice(0, limits.searchMatches));
  const more = `[More matches. Narrow the search, or continue with offset ${offset + shown.length}.]`;
  return (shown.length < matches.length ? [...shown, more] : shown).join("\n");
}

function grepArguments({ pattern, regex, ignoreCase }: SearchInput, folder: string): string[] {
  return [
    ...["--literal-pathspecs", "grep", "--no-index", "--null", "--line-number", "--column", "-I"],
    ...(ignoreCase ? ["--ignore-case"] : []),
    // (*ANYCRLF) lets $ match before a CRLF.
    ...(regex ? ["--perl-regexp", "-e", `(*ANYCRLF)${pattern}`] : ["--fixed-strings", "-e", pattern]),
    ...["--", folder || "."],
  ];
}

async function* grep(args: string[], cwd: string, wanted: Set<string>, signal: AbortSignal): AsyncGenerator<string> {
  const child = startGit(args, { cwd, signal });
  const ended = Promise.all([text(child.stderr), once(child, "close")]);
  ended.catch(() => {});
  try {
    for await (const line of createInterface({ input: child.stdout, crlfDelay: Number.POSITIVE_INFINITY })) {
      const [path = "", number, column, content = ""] = line.split("\0");
      if (number && wanted.has(path)) yield `${path}:${number}: ${excerpt(content, Number(column))}`;
    }
    const [stderr, [code]] = await ended;
    const reason = stderr.replace(/^fatal: |\(\*ANYCRLF\)/g, "").trim();
    if (code !== 0 && code !== 1) throw new WorkspaceError(`The search failed: ${reason}. Correct the pattern.`);
  } finally {
    child.kill("SIGKILL");
    child.stdout.destroy();
  }
}

function excerpt(line: string, columnBytes: number): string {
  const bytes = Buffer.from(line);
  if (bytes.length <= EXCERPT_BYTES) return line.trim();
  const start = Math.max(0, columnBytes - EXCERPT_BYTES / 3);
  const end = start + EXCERPT_BYTES;
  const middle = bytes.toString("utf8", start, end).replace(/^\uFFFD+|\uFFFD+$/g, "");
  return `${start ? "…" : ""}${middle}${end < bytes.length ? "…" : ""}`;
}
