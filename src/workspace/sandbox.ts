import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { confinement, PROCESS_LIST } from "./bubblewrap.ts";
import { limits, megabytes } from "./limits.ts";
import type { Mounts } from "./mounts.ts";

const WATCH_MS = 100;
/** The sandbox's first process. When it ends, the kernel ends all the others. */
const INIT = 'exec 2>&1; echo 1000 > /proc/self/oom_score_adj; "$@"; exit $?';

export interface Outcome {
  output: string;
  exitCode: number;
}

interface Execution {
  argv: string[];
  hiddenPaths: string[];
  /** More arguments for bubblewrap. */
  extra?: string[];
  signal?: AbortSignal;
}

/** Runs a program in the sandbox. Once this returns, none of its processes is left to touch the files. */
export async function execute(mounts: Mounts, { argv, hiddenPaths, extra = [], signal }: Execution): Promise<Outcome> {
  const [program = "", ...args] = [
    ...[...mounts.enter, "bwrap", "--info-fd", "3", ...(await confinement(mounts, hiddenPaths, extra))],
    ...["prlimit", "--core=0", `--nproc=${limits.commandThreads * 2}`, "sh", "-c", INIT, "sh", ...argv],
  ];
  signal?.throwIfAborted();
  const child = spawn(program, args, {
    env: { PATH: process.env.PATH },
    stdio: ["ignore", "pipe", "pipe", "pipe"],
    detached: true,
  });
  const [, stdout, stderr, info] = child.stdio as unknown as [null, Readable, Readable, Readable];
  const [output, startError, breach, [exitCode]] = await Promise.all([
    headAndTail(stdout),
    headAndTail(stderr),
    text(info).then((json) => json && supervise(child, JSON.parse(json)["child-pid"], signal)),
    once(child, "close"),
  ]);
  signal?.throwIfAborted();
  if (startError) throw new Error(`The sandbox did not start: ${startError.trim()}`);
  if (exitCode === null) throw new Error("The sandbox was killed from outside.");
  return { output: breach ? `${output}\n[Stopped: the command ${breach}.]` : output, exitCode };
}

/** Watches until the sandbox ends, or ends it and says which limit it broke. */
async function supervise(bwrap: ChildProcess, pid: number, signal?: AbortSignal): Promise<string | undefined> {
  const exited = once(bwrap, "exit");
  const isRunning = (): boolean => bwrap.exitCode === null && bwrap.signalCode === null;
  const deadline = Date.now() + limits.commandMs;
  while (isRunning()) {
    const breach = Date.now() > deadline ? `ran for over ${limits.commandMs / 1000} seconds` : await overuse(pid);
    if (isRunning() && (breach || signal?.aborted)) {
      kill(pid);
      return breach;
    }
    await Promise.race([sleep(WATCH_MS), exited]);
  }
}

async function overuse(pid: number): Promise<string | undefined> {
  const list = `/proc/${pid}/root${PROCESS_LIST}`;
  let threads = 0;
  let memoryBytes = 0;
  for (const name of await readdir(list).catch(() => [])) {
    if (!/^\d+$/.test(name)) continue;
    const status = await readFile(`${list}/${name}/status`, "utf8").catch(() => "");
    const field = (key: string): number => Number(status.match(`\n${key}:\\s+(\\d+)`)?.[1] ?? 0);
    threads += field("Threads");
    memoryBytes += (field("RssAnon") + field("RssShmem") + field("VmSwap")) * 1024;
    if (threads > limits.commandThreads) return `had over ${limits.commandThreads} processes and threads`;
    if (memoryBytes > limits.commandMemoryBytes) return `used over ${megabytes(limits.commandMemoryBytes)} of memory`;
  }
}

function kill(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has just ended by itself.
  }
}

async function headAndTail(stream: Readable): Promise<string> {
  const half = limits.commandOutputBytes / 2;
  let kept = Buffer.alloc(0);
  let totalBytes = 0;
  for await (const chunk of stream) {
    totalBytes += chunk.length;
    kept = Buffer.concat([kept, chunk]);
    if (kept.length > 2 * half) kept = Buffer.concat([kept.subarray(0, half), kept.subarray(-half)]);
  }
  const cut = `\n[${totalBytes - kept.length} bytes left out. Filter the output to see them.]\n`;
  const output = totalBytes > kept.length ? `${kept.subarray(0, half)}${cut}${kept.subarray(half)}` : `${kept}`;
  return output.replaceAll("\0", "");
}
