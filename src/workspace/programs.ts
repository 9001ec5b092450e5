import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { promisify } from "node:util";

interface GitOptions {
  cwd: string;
  /** Without one, git has no repository, so files that look like one cannot configure it. */
  gitDir?: string;
  signal?: AbortSignal;
  /** A program, with its arguments, that starts git. */
  through?: string[];
}

/** Starts git with no configuration or environment from this machine or from the repository. */
export function startGit(args: string[], options: GitOptions): ChildProcessWithoutNullStreams {
  const { cwd, gitDir = "/dev/null", signal, through = [] } = options;
  const [program, ...rest] = [...through, "git", ...args] as [string, ...string[]];
  const env = {
    PATH: process.env.PATH,
    LC_ALL: "C.UTF-8",
    GIT_DIR: gitDir,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CONFIG_GLOBAL: "/dev/null",
  };
  return spawn(program, rest, { cwd, env, signal, killSignal: "SIGKILL" });
}

/** Git reports outcomes, such as a count of conflicts, with codes below 128, and failures with the rest. */
export async function git(args: string[], options: GitOptions, input = ""): Promise<{ code: number; stdout: Buffer }> {
  const child = startGit(args, options);
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([buffer(child.stdout), text(child.stderr), once(child, "close")]);
  if (code === null || code >= 128) throw new Error(`git failed: ${stderr.trim()}`);
  return { code, stdout };
}

export async function runTool(argv: string[]): Promise<void> {
  await promisify(execFile)(argv[0] ?? "", argv.slice(1), { env: { PATH: process.env.PATH } });
}
