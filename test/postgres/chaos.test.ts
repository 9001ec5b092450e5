import { expect, test } from "vitest";
import { DUPLICATE } from "../../src/github/wording.ts";
import { RECHECK_MS } from "../../src/runtime/mirror.ts";
import { byNode, complete, spawn } from "../fakes/script.ts";
import { query } from "../support/database.ts";
import { startCord as startProcess } from "../support/process.ts";
import { startCord } from "../support/server.ts";
import { eventually, ownPostgres } from "./support.ts";

const [OWNERS, TREES, CALLS_PER_TREE, CONCURRENCY] = [40, 200, 4, 8];
const PATIENCE_MS = 240_000;

const script = byNode({
  root: [
    [...["left", "right"].map((name) => spawn({ name, goal: `Look ${name}`, prompt: "Go." })), complete("Planned.")],
    complete("Both ways are clear."),
  ],
  "*": complete("Clear."),
});

test("three servers finish 200 trees while one is killed, one freezes and PostgreSQL crashes", {
  timeout: 2 * PATIENCE_MS,
}, async (context) => {
  const postgres = await ownPostgres(context);
  const cord = await startCord(script, {
    env: { DATABASE_URL: postgres.url, CORD_CONCURRENCY: `${CONCURRENCY}` },
    claude: { firstTokenMs: 200, keepBodies: false },
  });
  const { github, claude } = cord;
  await cord.stop();
  const servers = await Promise.all(
    [1, 2, 3].map(async () => {
      const server = await startProcess(["serve"], { cwd: cord.folder, env: { ...cord.env, LOG_LEVEL: "info" } });
      return { ...server, url: (await server.until(/"url":"(http[^"]+)"/))[1] };
    }),
  );
  const [killed, frozen, steady] = servers;

  // A load balancer, which tries the next server when one does not answer.
  let next = 0;
  github.webhooks.sender = async (request) => {
    for (let tries = 0; tries < 30; tries++) {
      const { url } = servers[next++ % servers.length]!;
      const signal = AbortSignal.timeout(3_000);
      const response = await fetch(`${url}/api/github/webhooks`, { method: "POST", ...request, signal }).catch(
        () => {},
      );
      if (response?.ok) return response.status;
    }
    return 0;
  };
  const repos = Array.from({ length: OWNERS }, (_, at) => github.addRepo(`owner${at}/api`));
  const opening = Array.from({ length: TREES }, (_, at) =>
    repos[at % OWNERS]!.as("maintainer").openIssue({ title: `Cross road ${at}`, labels: ["cord"] }),
  );
  const calls = (count: number) =>
    eventually(() => expect(claude.requests.length).toBeGreaterThanOrEqual(count), PATIENCE_MS);

  await calls(100);
  killed!.child.kill("SIGKILL");
  await calls(200);
  frozen!.child.kill("SIGSTOP");
  const held = await query(postgres.url, "select array_agg(id) as ids from pgboss.job where state = 'active'");
  await eventually(async () => {
    const stuck = "select id from pgboss.job where id = any($1) and state = 'active' and retry_count = 0";
    expect(await query(postgres.url, stuck, [held[0].ids])).toEqual([]);
  }, PATIENCE_MS);
  frozen!.child.kill("SIGCONT");
  await calls(claude.requests.length + 20);
  expect(postgres.crashAndRestart()).toBe(0);

  const issues = await Promise.all(opening);
  const unfinished = () => issues.filter((issue) => cord.comments(issue, "Cord has finished").length === 0);
  await eventually(() => expect(unfinished().length).toBe(0), PATIENCE_MS);
  for (const { child, exited } of [frozen!, steady!]) {
    child.kill("SIGTERM");
    const { code, stderr } = await exited;
    expect(code).toBe(0);
    expect(stderr).not.toContain(new URL(postgres.url).password);
  }

  // A post that the frozen server was sending may have landed late. The second look removes it.
  cord.clock.advance(RECHECK_MS);
  await cord.start();
  const shown = (issue: (typeof issues)[number]) => ({
    comments: cord.comments(issue).length,
    answers: cord.comments(issue, "Both ways are clear.").length,
    tasks: issue.children.filter(({ body }) => !body?.includes(DUPLICATE)).map(({ stateReason }) => stateReason),
  });
  await eventually(() => {
    for (const issue of issues) {
      expect(shown(issue)).toEqual({ comments: 2, answers: 1, tasks: ["completed", "completed"] });
    }
  }, 60_000);

  const trees = await cord.trees();
  expect(trees.map(({ state, header }) => [state, header.nodeCount, header.reservedMicros])).toEqual(
    Array(TREES).fill(["complete", 3, 0]),
  );
  expect(await query(postgres.url, "select sum(spent_micros) as spent from spend")).toEqual([
    { spent: trees.reduce((total, { header }) => total + header.spentMicros, 0) },
  ]);
  // Only the calls that were in flight on the killed and the frozen server are made again.
  expect(claude.requests.length).toBeLessThanOrEqual(TREES * CALLS_PER_TREE + 2 * CONCURRENCY);
});
