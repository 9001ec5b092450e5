import { App, LogLevel, webApi } from "@slack/bolt";
import { describe, expect, onTestFinished, test } from "vitest";
import { createSlack, startSlack } from "./slack/slack.ts";
import { BOT_TOKEN } from "./slack/workspace.ts";

const button = (text, action_id = text) => ({ type: "button", text: { type: "plain_text", text }, action_id });
const actions = (...elements) => ({ type: "actions", elements });
const markdown = (text) => ({ type: "markdown", text });

describe.each(["http", "socket"] as const)("the real Bolt over %s", (transport) => {
  async function start() {
    const slack = await startSlack({ transport });
    const app = new App({
      token: slack.env.SLACK_BOT_TOKEN,
      signingSecret: slack.env.SLACK_SIGNING_SECRET,
      appToken: slack.env.SLACK_APP_TOKEN,
      socketMode: transport === "socket",
      clientOptions: { slackApiUrl: slack.env.SLACK_API_URL },
      logLevel: LogLevel.ERROR,
    });
    const server = await app.start({ port: 0, host: "127.0.0.1" });
    if (transport === "http") slack.deliverTo(`http://127.0.0.1:${server.address().port}/slack/events`);
    onTestFinished(async () => {
      await app.stop();
      await slack.close();
      expect(slack.violations).toEqual([]);
    });
    return { slack, app, general: slack.channel("general"), maintainer: slack.person("maintainer") };
  }

  test("a command, a confirmation and a question", async () => {
    const { slack, app, general, maintainer } = await start();
    app.command("/cord", ({ ack, command }) => ack({ blocks: [markdown(command.text), actions(button("Go"))] }));
    app.action("Go", async ({ ack, respond, say, body }) => {
      await ack();
      await respond({ text: "Started." });
      await say({ text: "Which?", blocks: [markdown(`<@${body.user.id}> Which?`), actions(button("A"), button("B"))] });
    });

    await maintainer.command(general, "/cord is a < b?");
    expect(slack.transcript(general)).toBe("cord (only to maintainer): is a < b?\n  [Go]");
    if (transport === "socket") await slack.reconnect();
    expect((await maintainer.click(general.ephemerals[0], "Go")).ok).toBe(true);
    const question = await slack.until(() => slack.find(general, "Which?"));
    await maintainer.reply(question, "Neither");

    expect(slack.pings(question)).toEqual(["maintainer"]);
    expect(slack.transcript(general).split("\n")).toEqual([
      "cord (only to maintainer): Started.",
      "cord: @maintainer Which?",
      "  [A] [B]",
      "    maintainer: Neither",
    ]);
  });

  test("a mention arrives twice over, and retries keep their event id", async () => {
    const { slack, app, general, maintainer } = await start();
    const heard = [];
    app.event(/.*/, async ({ event, body, context }) => {
      heard.push({ type: event.type, text: event.text, id: body.event_id, retry: context.retryNum ?? 0 });
    });

    slack.setDelivery("thrice");
    await maintainer.mention(general, "see https://example.com/?a&b");

    await expect.poll(() => heard.length).toBe(6);
    expect(new Set(heard.map(({ id }) => id)).size).toBe(2);
    expect(
      heard
        .filter(({ type }) => type === "app_mention")
        .map(({ retry }) => retry)
        .sort(),
    ).toEqual([0, 1, 2]);
    expect(heard[0].text).toBe("<@U0CORD> see <https://example.com/?a&amp;b>");
  });
});

describe("without sockets", () => {
  function start(options = {}) {
    let nowMs = 1_800_000_000_000;
    const timers = new Set();
    const clock = {
      now: () => nowMs,
      after(ms, fn) {
        const timer = { atMs: nowMs + ms, fn };
        timers.add(timer);
        return () => timers.delete(timer);
      },
    };
    function advance(ms) {
      nowMs += ms;
      for (const timer of timers) if (timer.atMs <= nowMs && timers.delete(timer)) timer.fn();
    }
    const sent = [];
    const slack = createSlack({ clock, send: async (envelope) => void sent.push(envelope.payload), ...options });
    const client = new webApi.WebClient(BOT_TOKEN, {
      fetch: slack.fetch,
      slackApiUrl: slack.apiUrl(),
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      logLevel: LogLevel.ERROR,
    });
    const general = slack.channel("general");
    const post = (args = {}) => client.chat.postMessage({ channel: general.id, text: "Hello", ...args });
    return { slack, client, general, post, advance, sent, maintainer: slack.person("maintainer") };
  }

  test.each([
    [{ botIsMember: false }, "not_in_channel"],
    [{ botIsMember: false, private: true }, "channel_not_found"],
    [{ archived: true }, "is_archived"],
  ])("posting to a channel with %o gives %s", async (traits, error) => {
    const { slack, post } = start();
    await expect(post({ channel: slack.channel("other", traits).id })).rejects.toThrow(error);
  });

  test.each([
    ["too much Markdown", [markdown("a".repeat(6001)), markdown("a".repeat(6000))]],
    ["too many blocks", Array(51).fill({ type: "divider" })],
    ["a long label", [actions(button("a".repeat(76)))]],
    ["a repeated action id", [actions(button("A", "same"), button("B", "same"))]],
  ])("%s is a violation", async (_, blocks) => {
    const { slack, post } = start();
    await expect(post({ blocks })).rejects.toThrow("invalid_blocks");
    expect(slack.violations).toHaveLength(1);
  });

  test("scopes and metadata follow the manifest", async () => {
    const { slack, client, general, post } = start();
    const metadata = { event_type: "cord_post", event_payload: { key: "one" } };
    const { ts } = await post({ metadata });
    await post({ metadata: { ...metadata, event_type: "other" } });
    const { messages } = await client.conversations.history({ channel: general.id, include_all_metadata: true });
    expect(messages.map((message) => message.metadata)).toEqual([undefined, metadata]);
    await expect(client.reactions.add({ channel: general.id, timestamp: ts, name: "eyes" })).rejects.toThrow("scope");
    expect(slack.violations).toHaveLength(2);
  });

  test("a burst of posts is limited until time passes", async () => {
    const { slack, post, advance } = start();
    await Promise.all([post(), post(), post()]);
    await expect(post()).rejects.toMatchObject({ retryAfter: 3 });
    advance(3000);
    await post();
    expect(slack.rateLimited).toHaveLength(1);
  });

  test("a failed write may land at once, late or never", async () => {
    const { slack, general, post, advance } = start();
    for (const fault of ["drop", "commit-then-500", { commitAfterMs: 5000 }]) {
      slack.failNext("chat.postMessage", fault);
      await expect(post()).rejects.toThrow();
    }
    expect(general.messages).toHaveLength(1);
    advance(5000);
    expect(general.messages).toHaveLength(2);
  });

  test("replies whose events were dropped can be read page by page", async () => {
    const { slack, client, general, maintainer, sent } = start();
    slack.setDelivery("drop");
    const { message } = await maintainer.say(general, "head");
    for (const text of ["1", "2", "3", "4"]) await maintainer.reply(message, text);
    const args = { channel: general.id, ts: message.ts, oldest: general.messages[1].ts, limit: 2 };
    const pages = [];
    for await (const page of client.paginate("conversations.replies", args)) {
      pages.push(page.messages.map(({ text }) => text).join());
    }
    expect(pages).toEqual(["head,2,3", "head,4"]);
    expect(sent).toEqual([]);
  });

  test("held events can be released out of order", async () => {
    const { slack, general, maintainer, sent } = start();
    slack.setDelivery("hold");
    const { message } = await maintainer.say(general, "oops");
    await maintainer.delete(message);
    await slack.release("newest first");
    expect(sent.map(({ event }) => event.subtype)).toEqual(["message_deleted", undefined]);
  });

  test("a slow acknowledgement is recorded and the event retried", async () => {
    const retries = [];
    const send = ({ retryNum }) => new Promise((resolve) => retries.push(retryNum) > 1 && resolve(undefined));
    const { slack, general, maintainer, advance } = start({ send });
    maintainer.say(general, "hello");
    advance(3000);
    await slack.until(() => retries.length === 2);
    expect([retries, slack.slowAcks.length]).toEqual([[0, 1], 1]);
  });

  test("a response URL takes five uses, and a file needs the token", async () => {
    const { slack, general, maintainer, sent } = start();
    await maintainer.command(general, "/cord help");
    const init = { method: "POST", headers: { "content-type": "application/json" }, body: '{"text":"Hi"}' };
    for (let use = 1; use <= 6; use++) expect((await slack.fetch(sent[0].response_url, init)).ok).toBe(use <= 5);

    await maintainer.say(general, "log", { files: [{ name: "a.log", mimetype: "text/plain", content: "boom" }] });
    const download = async (headers) => (await slack.fetch(sent[1].event.files[0].url_private, { headers })).text();
    expect(await download({ authorization: `Bearer ${BOT_TOKEN}` })).toBe("boom");
    expect(await download({})).toContain("Sign in");
  });

  test("a wait that times out prints the channel", async () => {
    const { slack, general, maintainer } = start();
    await maintainer.say(general, "anyone?");
    await expect(slack.until(() => false, 1)).rejects.toThrow("#general\nmaintainer: anyone?");
  });
});
