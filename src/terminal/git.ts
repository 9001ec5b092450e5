import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import type { Env } from "../runtime/env.ts";

/** Git refused, or is not installed. The message holds its own words. */
export class GitError extends Error {}

interface GitOptions {
  env?: Env;
  input?: Iterable<string | Buffer>;
}

/** Git's output as it comes. It ends with a `GitError` if git fails. */
export async function* gitOutput(
  folder: string,
  args: string[],
  { env, input = [] }: GitOptions = {},
): AsyncGenerator<Buffer> {
  // In a group of its own, so that Ctrl-C reaches only Cord, which decides when to stop.
  const child = spawn("git", args, { cwd: folder, env: { ...process.env, ...env }, detached: true });
  const failure = Promise.all([text(child.stderr), once(child, "close")]).then(
    ([words, [code]]) => (code === 0 ? undefined : words.trim()),
    (error: Error) => error.message,
  );
  // A git that stops reading says why on stderr.
  Readable.from(input).pipe(child.stdin.on("error", () => {}));
  yield* child.stdout;
  const words = await failure;
  if (words !== undefined) throw new GitError(`git failed: ${words}`);
}

export async function git(folder: string, args: string[], options?: GitOptions): Promise<string> {
  return (await buffer(gitOutput(folder, args, options))).toString().trimEnd();
}
