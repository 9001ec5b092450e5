/**
 * A strict, stateful Slack. Scopes, subscriptions, commands and metadata types come from docs/slack-manifest.yml.
 *
 *   const slack = await startSlack({ transport: "http" });    // or "socket"; start the app with slack.env
 *   slack.deliverTo(`${app}/slack/events`);                   // HTTP only
 *   const general = slack.channel("general");                 // { private, shared, archived, botIsMember, id }
 *   const maintainer = slack.person("maintainer");            // or "guest", "single-channel guest", "outsider", "bot"
 *
 *   await maintainer.command(general, "/cord Compare the two");
 *   const question = await slack.until(() => slack.find(general, "How many users?"));
 *   await maintainer.click(question, "Under 100");
 *   expect(slack.transcript(general)).toMatchInlineSnapshot();
 *   expect(slack.violations).toEqual([]);
 *   await slack.close();
 *
 * People: `command`, `say(channel, …)`, `reply(message, …)`, `mention(channel or message, …)`, `click`, `delete`. Write
 *   as a person types (`@cord`, `#general`, `a < b`); add `{ files }` or `{ broadcast }`. Each resolves with the app's
 *   acknowledgement `{ ok, body }`, and those that write add the `message`.
 * Channels and messages are live objects: read `general.messages`, `general.ephemerals`, `message.edits`; set
 *   `general.archived = true`.
 * Reading: `find` (the bot's newest match), `render(message)`, `thread(message)`, `transcript(channel or message)`,
 *   `pings(message)`, `until(condition)`.
 * Records: `violations` (the app's mistakes), `rateLimited`, `slowAcks`, `calls`.
 * Events: `setDelivery("hold" | "drop" | "thrice" | "retry-only" | "normal")`, then `release()` for those held. One that
 *   is not acknowledged in three seconds is retried at once, after a minute and after five. Commands and clicks never are.
 * Sockets: `reconnect()` is Slack's orderly refresh; `cutSockets()` is a network failure; `connections()` counts them.
 * Faults: `failNext("chat.postMessage", "commit-then-500")`, or `failWhen((call) => fault or undefined)`. See `Fault`.
 * Rate limits: three posts per channel in any three seconds, and a count per minute for the other methods.
 *   `{ rateLimits: false }` lifts them.
 * Without sockets: `createSlack({ clock, send })`. Give the app `slack.fetch` and `slack.apiUrl()`.
 */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { parse } from "yaml";
import { createApi } from "./api.ts";
import { pings, render, transcript } from "./content.ts";
import { createDelivery, type Sender } from "./delivery.ts";
import { createPerson } from "./people.ts";
import { acceptSockets, sendSigned, serveFetch } from "./transports.ts";
import {
  APP_TOKEN,
  BOT_TOKEN,
  type Channel,
  type Clock,
  type Content,
  type Json,
  type Message,
  type Role,
  SIGNING_SECRET,
  Workspace,
} from "./workspace.ts";

interface Options {
  clock?: Clock;
  rateLimits?: boolean;
  /** Changes this fake's copy of the manifest, for example to take a scope away. */
  editManifest?: (manifest: Json) => void;
}

export type FakeSlack = Awaited<ReturnType<typeof startSlack>>;

const MANIFEST = parse(readFileSync(new URL("../../../docs/slack-manifest.yml", import.meta.url), "utf8"));

const realClock: Clock = {
  now: () => Date.now(),
  after(ms, fn) {
    const timer = setTimeout(fn, ms).unref();
    return () => clearTimeout(timer);
  },
};

export function createSlack({ send, clock = realClock, rateLimits = true, editManifest }: Options & { send: Sender }) {
  const manifest = structuredClone(MANIFEST);
  editManifest?.(manifest);
  const workspace = new Workspace(clock, manifest);
  const delivery = createDelivery(workspace, send);

  const everythingIn = (channel: Channel) => [...channel.messages, ...channel.ephemerals].sort((a, b) => +a.ts - +b.ts);
  const headOf = (message: Message) => message.threadTs ?? message.ts;

  function thread(message: Message) {
    return everythingIn(message.channel).filter((each) => headOf(each) === headOf(message));
  }

  function messagesIn(place: Channel | Message) {
    return "ts" in place ? thread(place) : everythingIn(place);
  }

  function show(place: Channel | Message) {
    const byThread = messagesIn(place).sort((a, b) => +headOf(a) - +headOf(b));
    return transcript(workspace, byThread);
  }

  /** Resolves with the condition's first truthy value. It is checked whenever something happens in Slack. */
  function until<T>(condition: () => T, timeoutMs = 10_000): Promise<NonNullable<T>> {
    const timedOut = new Error();
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        const channels = [...workspace.channels.values()].map((each) => `#${each.name}\n${show(each)}`);
        timedOut.message = [`Timed out waiting for ${condition}`, ...channels, ...workspace.violations].join("\n\n");
        finish(reject, timedOut);
      }, timeoutMs);
      function finish(settle: (value: any) => void, value: unknown) {
        clearTimeout(timer);
        workspace.off("change", check);
        settle(value);
      }
      function check() {
        try {
          const value = condition();
          if (value) finish(resolve, value);
        } catch (error) {
          finish(reject, error);
        }
      }
      workspace.on("change", check);
      check();
    });
  }

  return {
    ...createApi(workspace, rateLimits),
    workspace,
    bot: workspace.bot,
    violations: workspace.violations,
    slowAcks: delivery.slowAcks,
    setDelivery: delivery.setDelivery,
    release: delivery.release,
    apiUrl: () => `${workspace.origin}/api/`,
    person: (name: string, role: Role = "member") => createPerson(workspace, delivery, name, role),
    render: (message: Message) => render(workspace, message),
    pings: (message: Content) => pings(workspace, message),
    transcript: show,
    thread,
    until,

    channel(name: string, traits: Partial<Channel> = {}): Channel {
      const usual = { private: false, shared: false, archived: false, botIsMember: true };
      const channel = { id: workspace.nextId("C"), name, ...usual, messages: [], ephemerals: [], ...traits };
      workspace.channels.set(channel.id, channel);
      return channel;
    },

    find(place: Channel | Message, pattern: string | RegExp) {
      const matches = (text: string) => (typeof pattern === "string" ? text.includes(pattern) : pattern.test(text));
      return messagesIn(place).findLast((each) => each.author === workspace.bot && matches(render(workspace, each)));
    },
  };
}

export async function startSlack({ transport, ...options }: Options & { transport: "http" | "socket" }) {
  let appUrl: string | undefined;
  const slack = createSlack({
    ...options,
    async send(envelope) {
      if (transport === "socket") return sockets.send(envelope);
      if (!appUrl) throw new Error("Nowhere to deliver: call slack.deliverTo(url).");
      return sendSigned(appUrl, envelope);
    },
  });
  const server = serveFetch(slack.fetch);
  const sockets = acceptSockets(server, () => slack.workspace.emit("change"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  slack.workspace.origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const secret = transport === "http" ? { SLACK_SIGNING_SECRET: SIGNING_SECRET } : { SLACK_APP_TOKEN: APP_TOKEN };

  return {
    ...slack,
    env: { SLACK_BOT_TOKEN: BOT_TOKEN, SLACK_API_URL: slack.apiUrl(), ...secret },
    connections: sockets.count,
    cutSockets: sockets.cut,

    deliverTo(url: string | undefined) {
      appUrl = url;
    },

    async reconnect() {
      const closeOld = sockets.retire();
      await slack.until(() => sockets.count() > 0);
      closeOld();
    },

    async close() {
      appUrl = undefined;
      await sockets.close();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
