import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { openStore } from "../src/database.ts";
import { createGitHub } from "../test/fakes/github/github.ts";
import { type Figure, inTurn, type Options, quantile } from "./figures.ts";
import { withServer } from "./processes.ts";

const BURST = 2_000;
const WARM_UP = 1_000;
const CONNECTIONS = 100;

type Webhook = { headers: Record<string, string>; body: string };

/** Signed deliveries, each of which puts the `cord` label on a different issue. */
async function labellings(): Promise<{ webhooks: Webhook[]; env: Record<string, string> }> {
  const webhooks: Webhook[] = [];
  const github = createGitHub({
    async send(webhook) {
      if (JSON.parse(webhook.body).action === "labeled") webhooks.push(webhook);
      return 200;
    },
  });
  const maintainer = github.addRepo().as("maintainer");
  while (webhooks.length < WARM_UP + BURST) await maintainer.openIssue({ title: "Look into this", labels: ["cord"] });
  await github.close();
  return { webhooks, env: github.env };
}

async function acknowledgementsMs(url: string, agent: Agent, webhooks: Webhook[]): Promise<number[]> {
  const queue = webhooks.values();
  const times: number[] = [];
  const sendInTurn = async () => {
    for (const { headers, body } of queue) {
      const sentAt = performance.now();
      const sent = request(`${url}/api/github/webhooks`, { method: "POST", headers, agent }).end(body);
      const [response] = await once(sent, "response");
      await once(response.resume(), "end");
      assert(response.statusCode < 300, `A webhook was answered with ${response.statusCode}.`);
      times.push(performance.now() - sentAt);
    }
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, sendInTurn));
  return times;
}

async function storedEvents(cwd: string): Promise<number> {
  const { db } = await openStore(join(cwd, ".cord", "cord.db"));
  const events = await db.selectFrom("events").select("id").execute();
  await db.destroy();
  return events.length;
}

export async function webhookBurst({ rounds }: Options): Promise<Figure[]> {
  const { webhooks, env: app } = await labellings();
  // It answers only the check at start-up, so that the process that times the burst has nothing else to do.
  const api = createServer(({ url }, response) => {
    if (url === "/app") response.setHeader("content-type", "application/json").end('{"id":1,"slug":"cord"}');
  }).listen(0, "127.0.0.1");
  await once(api, "listening");
  const silent = `http://127.0.0.1:${(api.address() as AddressInfo).port}`;
  const env = { ...app, GITHUB_API_URL: silent, ANTHROPIC_BASE_URL: silent, ANTHROPIC_API_KEY: "sk-ant-fake-key" };
  const servers = { cord: { file: "dist/cli.js", args: ["serve"] }, probot: { file: "bench/systems/probot.js" } };

  const figures: Figure[] = [];
  for (const keepAlive of [true, false]) {
    const title = `Webhook p99, ${keepAlive ? "connections kept open" : "a connection each"}`;
    const { cord, probot } = await inTurn(title, rounds, ["cord", "probot"], (name) =>
      withServer({ ...servers[name], env }, async (url, cwd) => {
        const agent = new Agent({ keepAlive });
        await acknowledgementsMs(url, agent, webhooks.slice(0, WARM_UP));
        const times = await acknowledgementsMs(url, agent, webhooks.slice(WARM_UP));
        if (name === "cord") assert.equal(await storedEvents(cwd), webhooks.length);
        return { p99Ms: quantile(times, 0.99), p50Ms: quantile(times, 0.5) };
      }),
    );
    const against = { title: "Probot, doing nothing", value: probot.p99Ms };
    figures.push({ title, unit: "ms", cord: cord.p99Ms, against, target: ["at most", 2] });
  }
  api.close();
  return figures;
}
