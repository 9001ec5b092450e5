// Throughput of one, two and three servers on PostgreSQL, with a scripted model:
//   .ci/postgres npx tsx bench/servers.ts
import { type ChildProcess, fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { SERVER_LANE } from "../src/database.ts";
import { createEngine } from "../src/engine.ts";
import { createLog } from "../src/log.ts";
import { defaultSetup } from "../src/runtime/defaults.ts";
import type { Env } from "../src/runtime/env.ts";
import { readSettings } from "../src/settings.ts";
import { startClaude } from "../test/fakes/claude.ts";
import { byNode, complete, spawn } from "../test/fakes/script.ts";
import { freshPostgres, query } from "../test/support/database.ts";

const STARTER = { surface: "bench", id: "bench", name: "bench" };
const IDLE_MS = 10_000;

const script = byNode({
  root: [
    [...["left", "right"].map((name) => spawn({ name, goal: `Look ${name}`, prompt: "Go." })), complete("Planned.")],
    complete("Both ways are clear."),
  ],
  "*": complete("Clear."),
});

const openEngine = (env: Env) => createEngine(readSettings(env), { lane: SERVER_LANE, log: createLog("warn") });

async function startServer(env: Env) {
  const child = fork(import.meta.filename, ["serve"], { env });
  await once(child, "message");
  return child;
}

function kill(servers: ChildProcess[]) {
  return Promise.all(servers.map((server) => server.kill("SIGKILL") && once(server, "exit")));
}

/** PostgreSQL publishes a connection's counts when it ends, so this is read while none is open. */
async function loadSoFar(url: string) {
  await sleep(500);
  const [load] = await query(
    url,
    `select (xact_commit + xact_rollback)::float as transactions, active_time as "busyMs",
       (pg_current_wal_lsn() - '0/0')::float as "walBytes"
     from pg_stat_database where datname = current_database()`,
  );
  return load;
}

interface Trial {
  servers: number;
  trees: number;
  modelMs: number;
  slots: number;
  /** Kills one server while the first calls are in flight. */
  crash?: boolean;
}

async function measure({ servers, trees, modelMs, slots, crash }: Trial) {
  const claude = await startClaude(script, { bare: true, firstTokenMs: modelMs });
  const url = await freshPostgres();
  const env = {
    DATABASE_URL: url,
    ANTHROPIC_API_KEY: claude.apiKey,
    ANTHROPIC_BASE_URL: claude.url,
    CORD_CONCURRENCY: `${slots}`,
    CORD_DAILY_BUDGET: "10000",
  };
  await (await openEngine(env)).close(0);
  const before = await loadSoFar(url);
  const children = await Promise.all(Array.from({ length: servers }, () => startServer(env)));
  const { runtime, defaults, close } = await openEngine(env);
  // All trees share one daily budget, which is the hardest case.
  const setup = defaultSetup(defaults, { place: "bench", starter: STARTER, surfaces: {}, dailyScope: "bench" });

  const startedAt = performance.now();
  await Promise.all(Array.from({ length: trees }, () => runtime.start({ goal: "Cross.", setup }, randomUUID())));
  let takeoverSeconds: number | undefined;
  if (crash) {
    while (claude.requests.length < trees) await sleep(10);
    await kill(children.splice(0, 1));
    const killedAt = performance.now();
    while (claude.requests.filter(({ node, index }) => node === "root" && index === 0).length < trees + slots) {
      await sleep(10);
    }
    takeoverSeconds = (performance.now() - killedAt) / 1000;
  }
  if (trees === 0) await sleep(IDLE_MS);
  const unfinished = runtime.store.db
    .selectFrom("trees")
    .select("id")
    .where("state", "not in", ["complete", "failed"])
    .limit(1);
  while (await unfinished.executeTakeFirst()) await sleep(100);
  const seconds = (performance.now() - startedAt) / 1000;

  await Promise.all([kill(children), close(0), claude.close()]);
  const after = await loadSoFar(url);
  const used = (field: string) => after[field] - before[field];
  const calls = claude.requests.length;
  if (!crash && calls !== 4 * trees) throw new Error(`${trees} trees took ${calls} calls, not four each.`);
  console.error(`${servers} servers, ${trees} trees: ${seconds.toFixed(1)} s`);
  return { seconds, calls, callsPerSecond: calls / seconds, takeoverSeconds, used };
}

const round = (value = Number.NaN) => Number(value.toPrecision(3));

async function report() {
  const slow = { trees: 72, modelMs: 1_000, slots: 8 };
  const trials = [
    ...[1, 2, 3].map((servers) => ({ ...slow, servers })),
    { servers: 3, trees: 300, modelMs: 0, slots: 32 },
  ];
  const rows = [];
  for (const trial of trials) {
    const { callsPerSecond, calls, used } = await measure(trial);
    rows.push({
      ...trial,
      "calls/s": round(callsPerSecond),
      "transactions/call": round(used("transactions") / calls),
      "database ms/call": round(used("busyMs") / calls),
      "WAL kB/call": round(used("walBytes") / calls / 1000),
    });
  }
  console.table(rows);
  console.log(`Three servers: ${round(rows[2]!["calls/s"] / rows[0]!["calls/s"])} times one (target: at least 2.5).`);

  const idle = await measure({ ...slow, servers: 1, trees: 0 });
  console.log(`An idle server, start-up included: ${round(idle.used("transactions") / idle.seconds)} transactions/s.`);
  const crashed = await measure({ ...slow, servers: 2, trees: 4, slots: 2, crash: true });
  console.log(`A killed server's calls were made again after ${round(crashed.takeoverSeconds)} s (target: under 15).`);
}

if (process.argv[2] === "serve") {
  await (await openEngine(process.env)).runtime.open();
  process.on("disconnect", () => process.exit()).send?.("ready");
} else await report();
