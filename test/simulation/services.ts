// The fake GitHub and Slack, and the unreliable network between them and Cord.
import type { Fault as GitHubFault } from "../fakes/github/api.ts";
import { createGitHub } from "../fakes/github/github.ts";
import type { Fault as SlackFault } from "../fakes/slack/api.ts";
import { createSlack } from "../fakes/slack/slack.ts";
import type { Cord } from "./cord.ts";
import { MINUTE, SECOND, type World } from "./world.ts";

export type Services = ReturnType<typeof createServices>;

const LATEST_MS = 5 * MINUTE;

export function createServices(world: World, cord: Cord) {
  const lateMs = () => world.between(SECOND, LATEST_MS);
  const waits: { from: number; to: number }[] = [];

  /** Resolves if Cord acknowledges it in time. */
  async function carry(service: string, name: string, hand: (surface: any) => Promise<void>) {
    const send = async (afterMs: number) => {
      await world.sleep(afterMs);
      world.act(service, `delivers ${name}`);
      await cord.deliver(service, hand);
      world.note("cord", `acknowledges ${name}`);
      cord.crashMaybe("crash on acknowledging", 0.04);
    };
    if (world.strikes(`${service} event doubled`, 0.15)) send(lateMs()).catch(() => {});
    await send(world.strikes(`${service} event late`, 0.15) ? lateMs() : world.between(10, SECOND));
  }

  // Neither service lists what was deleted, so Cord's promise covers only the deletions that it hears of.
  const insist = (send: () => Promise<void>): Promise<void> =>
    send().catch(() => world.sleep(MINUTE).then(() => insist(send)));

  const github = createGitHub({
    clock: world,
    async send({ headers, body }) {
      const [id, name, payload] = [headers["x-github-delivery"], headers["x-github-event"], JSON.parse(body)];
      const send = () => carry("github", `${name}.${payload.action}`, (to) => to.receive({ id, name, payload }));
      if (payload.action === "deleted") await insist(send);
      else if (world.strikes("github event dropped", 0.15)) return 0;
      else await send();
      return 200;
    },
  });
  // A sample of Cord's own writes coming back is enough, and the rest would only cost time.
  github.webhooks.fate = ({ payload }) => (payload.sender.type === "Bot" && world.chance(0.9) ? "drop" : "send");
  github.faults.push(({ isWrite }): GitHubFault | undefined => {
    if (world.strikes("github rate limit", 0.01)) return { retryAfterSeconds: world.between(1, 120) };
    if (!isWrite) return world.strikes("github read fails", 0.02) ? world.pick([{}, { drop: true }]) : undefined;
    if (world.strikes("github write refused", 0.04)) return { status: world.pick([500, 502, 503]) };
    if (world.strikes("github write lost", 0.04)) return { drop: true };
    if (world.strikes("github write done, then 502", 0.04)) return { commitAfterMs: 0, drop: world.chance(0.5) };
    return world.strikes("github write done late", 0.04) ? { commitAfterMs: lateMs() } : undefined;
  });

  const slack = createSlack({
    clock: world,
    async send({ type, payload }) {
      const { event } = payload;
      const isOwn = (event?.message ?? event)?.user === slack.bot.id;
      if (isOwn && world.chance(0.9)) return undefined;
      const send = () => carry("slack", event?.subtype ?? event?.type ?? type, (to) => to.deliver(payload));
      if (event?.subtype === "message_deleted" || event?.message?.subtype === "tombstone") await insist(send);
      // Slack takes a dropped reply for delivered, so that only catching up can find it.
      else if (!event?.thread_ts || !world.strikes("slack event dropped", 0.15)) await send();
      return undefined;
    },
  });
  slack.failWhen(({ method }): SlackFault | undefined => {
    if (world.strikes("slack rate limit", 0.01)) return { retryAfterSeconds: world.between(1, 60) };
    const failure = () => world.pick<SlackFault>([{ status: 500 }, { error: "internal_error" }, "drop"]);
    if (!isSlackWrite(method)) return world.strikes("slack read fails", 0.02) ? failure() : undefined;
    if (world.strikes("slack write refused or lost", 0.06)) return failure();
    if (world.strikes("slack write done, then 500", 0.04)) return world.pick(["commit-then-500", "commit-then-drop"]);
    return world.strikes("slack write done late", 0.04) ? { commitAfterMs: lateMs() } : undefined;
  });

  async function fetch(url: string, init: RequestInit, instantly: boolean) {
    const [name, service] = url.startsWith(github.url) ? (["github", github] as const) : (["slack", slack] as const);
    const send = () => service.fetch(url, { ...init, signal: undefined });
    if (instantly) return send();
    const [runtime, sentAt] = [cord.runtime, world.now()];
    await world.sleep(world.between(10, 300));
    const response = await send().catch((error: Error) => error);
    const path = url.replace(/^.*?\/\/[^/]+(\/api\/|\/repos\/[^/]+\/[^/]+)?|\?.*/g, "");
    const isWrite = name === "github" ? init.method !== "GET" && !/^\/(app|graphql)/.test(path) : isSlackWrite(path);
    const what = name === "github" ? `${init.method} ${path} ${markerIn(init.body)}` : `${path} ${markerIn(init.body)}`;
    world[isWrite ? "act" : "note"](name, `${what} -> ${response instanceof Error ? "dropped" : response.status}`);
    const isGitHubWrite = isWrite && name === "github";
    const isEarly = waits.some(({ from, to }) => from < sentAt && sentAt < to);
    world.require(!(isGitHubWrite && isEarly), "too fast: a write was sent before retry-after had passed");
    if (isWrite) cord.crashMaybe("crash awaiting a write", 0.03);
    if (world.strikes(`${name} never answers`, 0.005)) {
      await world.sleep(name === "github" ? 30 * SECOND : 15 * SECOND);
      throw new Error("The request timed out.");
    }
    await world.sleep(world.between(10, 300));
    if (response instanceof Error) throw response;
    if (isGitHubWrite && response.headers.has("retry-after")) void noteWait(response, runtime);
    return response;
  }

  /** Cord has a moment to save a wait, and for what it had already begun. */
  async function noteWait({ headers }: Response, heardBy: Cord["runtime"]) {
    const [to, failures] = [world.now() + Number(headers.get("retry-after")) * SECOND, world.faults["statement fails"]];
    await world.sleep(2 * SECOND);
    if (cord.runtime === heardBy && world.faults["statement fails"] === failures) waits.push({ from: world.now(), to });
  }

  return { github, slack, fetch };
}

const isSlackWrite = (method: string) => /^chat\.|response_url/.test(method);

function markerIn(body: unknown) {
  const [, onGitHub, inSlack] = /<!-- cord (\w+ \S+) -->"|%22key%22%3A%22(.*?)%22/.exec(String(body)) ?? [];
  return onGitHub ?? decodeURIComponent(inSlack ?? "").replaceAll("+", " ");
}
