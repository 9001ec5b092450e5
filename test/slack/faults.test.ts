import { describe, expect, test } from "vitest";
import { createSlack } from "../../src/slack/slack.ts";
import { byNode, complete, gate, spawn } from "../fakes/script.ts";
import { createSlack as createFakeSlack } from "../fakes/slack/slack.ts";
import { BOT_TOKEN, SIGNING_SECRET } from "../fakes/slack/workspace.ts";
import { startEngine } from "../support/engine.ts";
import { asking, MINUTE_MS, startCord } from "./setup.ts";

describe.each(["http", "socket"] as const)("over %s", (transport) => {
  test("a reply and a mention written while Cord was down are picked up at start", async () => {
    const { slack, general, member, said, asked, stop, start, idle } = await startCord(asking(), { transport });
    const { question } = await asked();
    await idle();
    await stop();
    slack.setDelivery("drop");
    await member.reply(question, "Blue");
    const { message } = await member.mention(general, "Paint the fence");
    await start();
    expect(await said(question, "Chose Blue")).toBeDefined();
    expect(await said(message, "Question for")).toBeDefined();
  });

  test("an event that cannot be stored is not acknowledged", async () => {
    const cord = await startCord(asking(), { transport });
    const { question } = await cord.asked();
    const { runtime } = cord;
    const { receive } = runtime;
    runtime.receive = () => Promise.reject(new Error("The disk is full."));
    const sending = cord.member.reply(question, "Blue");
    await cord.skip(11_000);
    expect((await sending).ok).toBe(false);
    runtime.receive = receive;
    for (const ms of [MINUTE_MS, MINUTE_MS]) await cord.skip(ms);
    expect(await cord.said(question, "Chose Blue")).toBeDefined();
  });
});

test("answers still arrive after Slack refreshes the socket", async () => {
  const { slack, member, said, asked } = await startCord(asking(), { transport: "socket" });
  const { question } = await asked();
  await slack.reconnect();
  await member.click(question, "Red");
  expect(await said(question, "Chose Red")).toBeDefined();
});

test("Slack can be simulated with no socket", async () => {
  const { runtime, defaults } = (await startEngine(() => complete("Simulated."))).engine;
  const slack = createFakeSlack({ send: ({ payload }) => surface.deliver(payload).then(() => undefined) });
  const env = { SLACK_BOT_TOKEN: BOT_TOKEN, SLACK_SIGNING_SECRET: SIGNING_SECRET, SLACK_API_URL: slack.apiUrl() };
  const surface = await createSlack({ runtime, defaults, env, fetch: slack.fetch, changesOf: async () => [] });
  runtime.attach(surface);
  const general = slack.channel("general");
  await slack.person("member").command(general, "/cord Pretend");
  await slack.until(() => slack.find(general, "Simulated."));
  expect(slack.violations).toEqual([]);
});

test("the timer picks up a lost reply, and reads no idle thread", async () => {
  const { slack, general, member, said, posts, skip } = await startCord(asking());
  for (let count = 0; count < 5; count++) await member.command(general, `/cord Paint shed ${count}`);
  await slack.until(() => posts(general, "Waiting for an answer").length === 5);
  await skip(6 * MINUTE_MS);
  await skip(6 * MINUTE_MS);
  slack.calls.length = 0;
  await skip(6 * MINUTE_MS);
  expect(slack.calls.map(({ method }) => method)).toEqual(["conversations.info", "conversations.history"]);

  slack.setDelivery("drop");
  const question = posts(general, "Question for")[2]!;
  await member.reply(question, "Red");
  await skip(6 * MINUTE_MS);
  await said(question, "Chose Red");
  expect(slack.calls.filter(({ method }) => method === "conversations.replies")).toHaveLength(1);
});

describe.each(["commit-then-500", "commit-then-drop", "drop", { commitAfterMs: 60_000 }] as const)("%j", (fault) => {
  test("a status of unknown outcome is left once, and nothing is spent until it is seen", async () => {
    const { slack, general, member, claude, said, idle, skip, posts, trees } = await startCord(asking());
    slack.failNext("chat.postMessage", fault);
    await member.command(general, "/cord Paint the shed");
    await idle();
    expect(claude.requests).toEqual([]);
    await skip(11_000);
    await said(general, "Waiting for an answer");
    await skip(MINUTE_MS);
    await skip(15 * MINUTE_MS);
    expect(posts(general, "Paint the shed")).toHaveLength(1);
    expect(await trees()).toHaveLength(1);
  });

  test("an answer of unknown outcome is left once", async () => {
    const { slack, general, member, asked, skip, posts } = await startCord(asking());
    const { question } = await asked();
    slack.failNext("chat.postMessage", fault);
    await member.click(question, "Red");
    await slack.until(() => slack.find(general, "Done"));
    for (const ms of [11_000, MINUTE_MS, 15 * MINUTE_MS]) await skip(ms);
    expect(posts(general, "Chose Red")).toHaveLength(1);
  });
});

test("nothing is posted to a channel until retry-after has passed", async () => {
  const { slack, general, member, said, asked, skip } = await startCord(asking());
  const { question } = await asked();
  slack.calls.length = 0;
  slack.failNext("chat.postMessage", { retryAfterSeconds: 120 });
  await member.click(question, "Red");
  await said(general, "Done");
  await member.command(general, "/cord Paint the fence");
  await skip(MINUTE_MS);
  expect(slack.calls.filter(({ method }) => method === "chat.postMessage")).toHaveLength(1);
  await skip(MINUTE_MS);
  await said(general, "Chose Red");
  await said(general, "Paint the fence");
});

test("a long answer arrives whole and in order under Slack's own limits", async () => {
  const script = () => complete(`${"word ".repeat(2000)}\n\n`.repeat(4));
  const { slack, general, member, said, skip } = await startCord(script, { slack: { rateLimits: true } });
  await member.command(general, "/cord Go on at length");
  await said(general, "Part 2 of 4");
  await skip(4000);
  await said(general, "Part 4 of 4");
  expect(slack.transcript(general).match(/(?<=Part )\d/g)).toEqual(["1", "2", "3", "4"]);
});

test("a deleted question and a deleted status are posted again while they matter", async () => {
  const { slack, general, member, said, asked, idle, posts } = await startCord(asking());
  const { question, status } = await asked();
  await member.delete(question);
  const again = await said(general, "Question for");
  await member.delete(status);
  const newStatus = await said(general, "Waiting for an answer");
  expect(newStatus.ts).not.toBe(status.ts);

  await member.reply(again, "Blue");
  const answer = await said(newStatus, "Chose Blue");
  await said(general, "Done");
  await idle();
  await member.delete(answer);
  await member.delete(newStatus);
  await idle();
  expect([...posts(general, "Chose"), ...posts(general, "Paint the shed")]).toEqual([]);
  expect(slack.render(again)).toContain("Answered by member");
});

test("a mention under an answer that Slack has yet to confirm is a follow-up", async () => {
  const painting = gate();
  const script = byNode({ root: [painting.hold(complete("Painted.")), complete("Fenced.")] });
  const { slack, general, member, said, trees, claude } = await startCord(script);
  await member.command(general, "/cord Paint the shed");
  const status = await said(general, "Working");
  // With its thread gone unnoticed, the answer lands in the channel.
  slack.setDelivery("drop");
  await member.delete(status);
  slack.setDelivery("normal");
  slack.failNext("chat.postMessage", "commit-then-500");
  painting.open();
  await member.mention(await said(general, "Painted."), "And the fence?");
  await slack.until(() => claude.requests.length > 1);
  expect(await trees()).toHaveLength(1);
});

test("a command under a new status that Slack has yet to confirm reaches its tree", async () => {
  const { slack, general, member, said, asked, idle, trees } = await startCord(asking());
  const { status } = await asked();
  await idle();
  slack.failNext("chat.postMessage", "commit-then-500");
  await member.delete(status);
  await member.mention(await said(general, "Waiting for an answer"), "stop");
  await idle();
  expect((await trees()).map(({ root }) => root.state)).toEqual(["cancelled"]);
});

test("a reply that Slack refuses is not sent again", async () => {
  const { slack, general, member, idle, skip } = await startCord(asking());
  slack.failNext("response_url", { status: 500 });
  slack.failNext("response_url", { status: 404 });
  await member.command(general, "/cord help");
  await idle();
  for (const ms of [MINUTE_MS, 20 * MINUTE_MS]) await skip(ms);
  expect(slack.calls.filter(({ method }) => method === "response_url")).toHaveLength(2);
});

test.each([{ archived: true }, { botIsMember: false }])("with %j, the tree stops spending", async (change) => {
  const slow = gate();
  const script = byNode({
    root: [[spawn({ name: "work", goal: "Work", prompt: "Go." }), complete("Planned.")], complete("Finished.")],
    work: slow.hold(complete("Worked.")),
  });
  const { general, member, said, skip, trees, claude } = await startCord(script);
  await member.command(general, "/cord Keep busy");
  await slow.reached;
  const status = await said(general, "[Stop]");
  Object.assign(general, change);
  await skip(6 * MINUTE_MS);
  slow.open();
  expect((await trees())[0]!.state).toBe("paused");
  expect(claude.requests).toHaveLength(2);

  Object.assign(general, { archived: false, botIsMember: true });
  await skip(6 * MINUTE_MS);
  await said(status, "Cord paused this tree when it could not post here");
  await member.mention(status, "resume");
  await said(status, "Finished.");
});

test.each([
  [{ SLACK_BOT_TOKEN: "xoxb-wrong" }, /Slack refused SLACK_BOT_TOKEN/],
  [{ SLACK_BOT_TOKEN: "xapp-fake" }, /starts with xoxb-/],
  [{ SLACK_SIGNING_SECRET: " " }, /Set SLACK_APP_TOKEN for Socket Mode/],
  [{ SLACK_APP_TOKEN: "xapp-wrong" }, /connections:write/],
  [{ CORD_SLACK_CHANNELS: "#general=acme/api" }, /must pair channel ids/],
  [{ CORD_SLACK_CHANNELS: "C01=acme/api, c01 = acme/web" }, /names C01 twice/],
  [{ CORD_SLACK_CHANNELS: "C01=acme/api" }, /needs GitHub/],
])("the server will not start with %j", async (env, message) => {
  await expect(startCord(asking(), { env })).rejects.toThrow(message);
});

test("a request without Slack's signature is refused", async () => {
  const { server } = await startCord(asking());
  const response = await fetch(`${server.url}/slack/events`, { method: "POST", body: "command=/cord&text=Go" });
  expect(response.status).toBe(401);
});
