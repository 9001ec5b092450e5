import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { MAX_PAYLOAD_BYTES } from "../../src/github/webhooks.ts";
import { mentions } from "../fakes/github/text.ts";
import { byNode, call, complete, gate } from "../fakes/script.ts";
import { startCord } from "../support/server.ts";
import { asking, done } from "./scripts.ts";

test.each(["opened-first", "labeled-first", "together"] as const)("%s, then another label: one tree", async (order) => {
  const cord = await startCord(done);
  cord.github.webhooks.duplicate();
  const issue = await cord.maintainer.openIssue({ title: "Go", labels: ["cord"], order });
  await cord.said(issue, "All done.");
  await cord.maintainer.label(issue, "bug");
  await cord.idle();
  expect(await cord.trees()).toHaveLength(1);
  expect(cord.comments(issue)).toHaveLength(2);
});

test("a `labeled` that comes after the tree has finished starts nothing, but labelling again does", async () => {
  const cord = await startCord(done);
  cord.github.webhooks.hold("issues.labeled");
  const issue = await cord.open();
  await cord.said(issue, "All done.");
  await cord.idle();
  cord.clock.advance(6 * 60_000);
  await cord.github.webhooks.resume();
  await cord.idle();
  expect(await cord.trees()).toHaveLength(1);

  await cord.maintainer.unlabel(issue, "cord");
  await cord.maintainer.label(issue, "Cord");
  await cord.github.until(() => cord.comments(issue, "All done.").length === 2);
});

test("Cord's own writes and other bots start, answer and spend nothing", async () => {
  const { cord, issue, node } = await asking();
  await cord.repo.as("helper[bot]").comment(issue, "2");
  await cord.repo.as("helper[bot]").openIssue({ title: "Go", labels: ["cord"] });
  await cord.idle();
  expect((await node("size")).state).toBe("waiting");
  expect(cord.claude.requests).toHaveLength(1);
});

test("an outsider's labelled issue waits for someone with write access", async () => {
  const cord = await startCord(done);
  const issue = await cord.repo.as("outsider").openIssue({ title: "Go", labels: ["cord"] });
  await cord.repo.as("outsider").comment(issue, "/cord do it");
  await cord.repo.as("reader").comment(issue, "/cord help");
  await cord.idle();
  expect(cord.claude.requests).toEqual([]);
  expect(cord.github.requests.filter(({ isWrite }) => isWrite)).toEqual([]);

  await cord.maintainer.comment(issue, "/cord look into this");
  await cord.said(issue, "All done.");
  expect(cord.claude.requests[0]!.prompt).toContain("Request from maintainer: look into this");
});

test("permission counts, and author_association does not", async () => {
  const cord = await startCord(done);
  const refused = await cord.repo.as("reader").openIssue({ title: "From a member", labels: ["cord"] });
  await cord.said(await cord.open("From a contributor"), "All done.");
  await cord.idle();
  expect(refused.comments).toEqual([]);
});

test("the model sees the issue as it was labelled, trusted comments and AGENTS.md, and nothing hidden", async () => {
  const cord = await startCord(done, { repo: { files: { "AGENTS.md": "Be brief.", "CLAUDE.md": "Be long." } } });
  const author = cord.repo.as("outsider");
  const issue = await author.openIssue({ title: "Go", body: "Body A <!-- hidden one -->" });
  await author.comment(issue, "From the author <!-- hidden two -->");
  await cord.repo.as("teammate").comment(issue, "From a writer");
  await cord.repo.as("reader").comment(issue, "From a reader");
  cord.github.webhooks.hold();
  await cord.maintainer.label(issue, "cord");
  await author.edit(issue, { body: "Body B" });
  await cord.github.webhooks.resume();

  await cord.said(issue, "All done.");
  const { prompt } = cord.claude.requests[0]!;
  for (const text of ["Go\n\nBody A", "From the author", "From a writer", "Be brief."]) expect(prompt).toContain(text);
  expect(prompt).not.toMatch(/Body B|hidden one|hidden two|From a reader|Be long/);
});

test("the webhook is acknowledged and the status posted while the model is still thinking", async () => {
  const slow = gate();
  const cord = await startCord(byNode({ root: slow.hold(complete("All done.")) }));
  const issue = await cord.open("Ask @someone");
  const status = await cord.said(issue, "Cord is working on this");
  expect(cord.github.webhooks.deliveries[0]!.statuses).toEqual([200]);
  expect(mentions(status.body)).toEqual([]);
  slow.open();
  await cord.said(issue, "All done.");
});

test("agents read the commit that the tree started on", async () => {
  const slow = gate();
  const root = [slow.hold(call("read_file", { path: "a.txt" })), ({ input }) => complete(`Read ${input}`)];
  const cord = await startCord(byNode({ root }), { repo: { files: { "a.txt": "before" } } });
  const issue = await cord.open();
  await slow.reached;
  await cord.maintainer.push({ "a.txt": "after" });
  slow.open();
  expect((await cord.said(issue, "### Answer")).body).toContain("before");
});

test("an empty repository gets a tree without files", async () => {
  const cord = await startCord(done, { repo: { files: {} } });
  await cord.said(await cord.open(), "All done.");
  expect((await cord.trees())[0]!.header.repository).toBeUndefined();
});

test("a bad signature and an oversized payload are refused", async () => {
  const cord = await startCord(done);
  const post = async (body: string, secret: string) => {
    const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
    const headers = {
      "content-type": "application/json",
      "x-github-event": "ping",
      "x-github-delivery": "1",
      "x-hub-signature-256": signature,
    };
    return (await fetch(`${cord.server.url}/api/github/webhooks`, { method: "POST", headers, body })).status;
  };
  expect(await post("{}", cord.env.WEBHOOK_SECRET)).toBe(200);
  expect(await post("{}", "development")).toBe(400);
  expect(await post(`"${"x".repeat(MAX_PAYLOAD_BYTES)}"`, cord.env.WEBHOOK_SECRET)).toBe(413);
});

test("each bad setting stops start-up with its name", async () => {
  const cord = await startCord(done);
  await cord.stop();
  const cases = [
    [{ WEBHOOK_SECRET: "" }, /^WEBHOOK_SECRET is not set/],
    [{ APP_ID: "cord" }, /^APP_ID must be a number/],
    [{ APP_ID: "1" }, /does not accept this APP_ID/],
    [{ PRIVATE_KEY: "" }, /^PRIVATE_KEY is not set/],
    [{ PRIVATE_KEY: "secret" }, /^PRIVATE_KEY is not a private key/],
    [{ PRIVATE_KEY: "", PRIVATE_KEY_PATH: `${cord.folder}/none.pem` }, /^PRIVATE_KEY_PATH/],
    [{ WEBHOOK_PROXY_URL: "smee" }, /^WEBHOOK_PROXY_URL must be/],
  ] as const;
  for (const [env, message] of cases) await expect(cord.start(env)).rejects.toThrow(message);
});

test("another surface opens one labelled issue per key, even when the first reply is lost", async () => {
  const cord = await startCord(done);
  const starter = { surface: "slack", id: "U1", name: "@maintainer" };
  const request = { goal: "Tell @someone\nMore", key: "k", place: "thread", starter, surfaces: {} };
  const start = () => (cord.runtime.surfaces.get("github") as any).host.startWithIssue("acme/api", request);
  cord.github.failNext("issues/create", { commitAfterMs: 0 });
  await expect(start()).rejects.toThrow("Deferred");
  await cord.restart();
  cord.clock.advance(11_000);
  expect((await start()).id).toBe((await start()).id);

  const issue = cord.repo.issue(1);
  await cord.said(issue, "All done.");
  await cord.maintainer.comment(issue, "/cord status");
  await cord.github.until(() => cord.comments(issue, "Cord has finished").length === 2);
  expect(cord.repo.issues).toMatchObject([{ labels: ["cord"] }]);
  expect([issue, ...cord.comments(issue)].flatMap(({ body }) => mentions(body))).toEqual([]);

  const { host } = cord.runtime.surfaces.get("github") as any;
  expect(await host.prepare("acme/api", request)).toMatchObject({ setup: { changeCode: false, surfaces: {} } });
  await expect(host.isPrivate("acme/other")).rejects.toThrow("not installed on acme/other");
});

test("in a long discussion, the newest comments reach the root", async () => {
  const cord = await startCord(done);
  const issue = await cord.maintainer.openIssue({ title: "Go" });
  cord.github.webhooks.drop("issue_comment");
  for (let count = 1; count <= 120; count++) await cord.maintainer.comment(issue, `Note ${count}. ${"x".repeat(500)}`);
  await cord.maintainer.label(issue, "cord");
  await cord.said(issue, "All done.");
  expect(cord.claude.requests[0]!.prompt).toContain("Note 120.");
  expect(cord.claude.requests[0]!.prompt).not.toContain("Note 1.");
});
