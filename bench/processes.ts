import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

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
  /** For a program that writes more than errors to stderr. */
  quiet?: boolean;
}

/** Runs plain JavaScript in a process of its own, with none of this one's environment, while `work` lasts. */
export async function withProcess<Value>(
  { file, cwd, args = [], env, nodeFlags = [], quiet }: Launch,
  work: (child: ChildProcess) => Promise<Value>,
): Promise<Value> {
  const child = fork(inRepository(file), args, {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd, ...env },
    execArgv: ["--no-warnings", ...nodeFlags],
    stdio: ["ignore", "ignore", quiet ? "ignore" : "inherit", "ipc"],
    timeout: PATIENCE_MS,
  });
  const exited = once(child, "exit");
  const died = exited.then(([code, signal]) => Promise.reject(new Error(`${file} ended early (${code ?? signal}).`)));
  try {
    return await Promise.race([work(child), died]);
  } finally {
    child.kill("SIGKILL");
    await exited;
  }
}

/** Sends one message to a script that uses `answerRequests`, and resolves with its reply. */
export async function request(child: ChildProcess, type: string, input: object = {}): Promise<any> {
  child.send({ type, ...input });
  return (await once(child, "message"))[0];
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  const connected = await once(socket, "connect").then(Boolean, () => false);
  socket.destroy();
  return connected;
}

/** Runs a server in a new folder, and gives `work` its URL once it listens. */
export async function withServer<Value>(
  { file, args, env }: Omit<Launch, "cwd">,
  work: (url: string, cwd: string) => Promise<Value>,
): Promise<Value> {
  const port = await freePort();
  const listening = { ...env, HOST: "127.0.0.1", PORT: String(port), LOG_LEVEL: "warn", NODE_ENV: "production" };
  return inScratchFolder((cwd) =>
    withProcess({ file, args, cwd, env: listening }, async (child) => {
      while (child.connected && !(await isListening(port))) await sleep(20);
      return work(`http://127.0.0.1:${port}`, cwd);
    }),
  );
}
