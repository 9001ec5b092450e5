import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const PATIENCE_MS = 300_000;

export const inRepository = (path: string) => join(import.meta.dirname, "..", path);

export async function inScratchFolder<Value>(work: (folder: string) => Promise<Value>): Promise<Value> {
  const folder = mkdtempSync(join(tmpdir(), "cord-bench-"));
  return work(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}

export interface Launch {
  file: string;
  cwd: string;
  args?: string[];
  env?: Record<string, string>;
  nodeFlags?: string[];
  /** Gives the child's output to the caller instead of showing its errors. */
  piped?: boolean;
}

/** Runs plain JavaScript in a process of its own, with none of this one's environment, while `work` lasts. */
export async function withProcess<Value>(
  { file, cwd, args = [], env, nodeFlags = [], piped }: Launch,
  work: (child: ChildProcess) => Promise<Value>,
): Promise<Value> {
  const child = fork(inRepository(file), args, {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd, ...env },
    execArgv: nodeFlags,
    stdio: piped ? ["ignore", "pipe", "pipe", "ipc"] : ["ignore", "ignore", "inherit", "ipc"],
    timeout: PATIENCE_MS,
  });
  const exited = once(child, "exit");
  const died = exited.then(([code, signal]) => Promise.reject(new Error(`${file} ended early (${code ?? signal}).`)));
  try {
    return await Promise.race([work(child), died]);
  } finally {
    child.kill();
    await exited;
  }
}

/** Sends one message to a script that uses `answerRequests`, and resolves with its reply. */
export async function request(child: ChildProcess, type: string, input: object = {}): Promise<any> {
  child.send({ type, ...input });
  return (await once(child, "message"))[0];
}
