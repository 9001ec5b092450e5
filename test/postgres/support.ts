import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished, type TestContext, vi } from "vitest";
import { openRuntime } from "../../src/database.ts";
import { createLog } from "../../src/log.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import type { Handler } from "../../src/runtime/jobs.ts";
import { freshPostgres, NO_POSTGRES, POSTGRES_URL } from "../support/database.ts";
import { scratchFolder } from "../support/engine.ts";

function missing({ skip }: TestContext): never {
  if (process.env.CORD_TEST_REQUIRE === "1") throw new Error(NO_POSTGRES);
  return skip(NO_POSTGRES);
}

export const postgresUrl = (context: TestContext) => (POSTGRES_URL ? freshPostgres() : missing(context));

export const DATABASES = [
  { name: "SQLite", fresh: async () => join(scratchFolder(), "cord.db") },
  { name: "PostgreSQL", fresh: postgresUrl },
];

export const eventually = (check: () => unknown, timeout = 30_000) => vi.waitFor(check, { timeout, interval: 20 });

/** A runtime with only these handlers. */
export async function startRuntime(url: string, handlers: Record<string, Handler> = {}, options = {}) {
  const { runtime, release } = await openRuntime(url, {
    lane: "server",
    concurrency: 2,
    clock: systemClock,
    log: createLog("silent"),
    ...options,
  });
  for (const [kind, handler] of Object.entries(handlers)) runtime.handle(kind, handler);
  await runtime.open();
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= runtime.close(0).finally(release));
  onTestFinished(close);
  return Object.assign(runtime, { shut: close });
}

/** A handler whose runs last until they are ended or aborted. */
export function heldRuns() {
  const runs: { id: string; signal: AbortSignal; end(nextAt?: number): void }[] = [];
  const handler: Handler = (id, signal) =>
    new Promise((end) => {
      runs.push({ id, signal, end: (nextAt) => end(nextAt) });
      signal.addEventListener("abort", () => end(undefined));
    });
  return { runs, handler, ids: () => runs.map(({ id }) => id) };
}

/** Stands between Cord and PostgreSQL, to break their connections. */
export async function startRelay(url: string) {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  const server = createServer((near) => {
    if (relay.down) return void near.destroy();
    const far = connect(Number(target.port || 5432), target.hostname);
    near.on("data", (bytes) => {
      if (!relay.loseNextCommit || !bytes.includes("commit\0")) return;
      relay.loseNextCommit = false;
      far.unpipe(near).once("data", () => near.destroy());
      far.resume();
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from.setNoDelay());
      from.on("error", () => {}).on("close", () => to.destroy());
      from.pipe(to);
    }
  }).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const relay = {
    url: Object.assign(new URL(url), { host: `127.0.0.1:${(server.address() as AddressInfo).port}` }).href,
    down: false,
    /** The next commit lands, and the connection breaks before its answer. */
    loseNextCommit: false,
    cut() {
      relay.down = true;
      for (const socket of sockets) socket.destroy();
    },
  };
  return relay;
}

/** A PostgreSQL server for one test, which may crash it without disturbing the others. */
export async function ownPostgres(context: TestContext) {
  if (!process.env.CORD_TEST_POSTGRES_CONTROL) missing(context);
  const script = 'echo "$CORD_TEST_POSTGRES_URL $CORD_TEST_POSTGRES_CONTROL"; cat';
  const child = spawn(join(import.meta.dirname, "../../.ci/postgres"), ["sh", "-c", script], {
    env: { PATH: process.env.PATH },
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(async () => {
    child.stdin.end();
    await once(child, "exit");
  });
  const [url, control] = (await once(createInterface(child.stdout), "line"))[0].split(" ");
  const crashAndRestart = () => spawnSync(control, ["restart", "--mode", "immediate"], { stdio: "ignore" }).status;
  return { url: url as string, crashAndRestart };
}
