import { describe, expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/runtime/tool.ts";
import { byNode, call, complete, EXAMPLE_GOAL, exampleTree } from "../fakes/script.ts";
import { asking, MINUTE_MS, startCord } from "./setup.ts";

type Cord = Awaited<ReturnType<typeof startCord>>;

const withGitHub = true;
const open = ({ repo }: Cord) => repo.as("maintainer").openIssue({ title: "Paint the shed", labels: ["cord"] });
const comment = ({ github }: Cord, issue: any, text: string) =>
  github.until(() => issue.comments.find(({ author, body }: any) => author === github.bot && body.includes(text)));

describe.each(["http", "socket"] as const)("over %s", (transport) => {
  test("/cord in a linked channel opens an issue, and one tree shows in both places", async () => {
    const cord = await startCord(exampleTree, { transport, withGitHub });
    const { slack, api, member, said } = cord;
    await member.command(api, `/cord ${EXAMPLE_GOAL}`);
    await member.click(await said(api, "Question for"), "1K-10K");
    await said(api, "At 1K-10K concurrent users");
    expect(slack.render(await said(api, "Done"))).toContain("acme/api/issues/1|Open on GitHub");
    const issue = cord.repo.issue(1);
    await comment(cord, issue, "At 1K-10K concurrent users");
    expect(issue.labels).toContain("cord");
    expect(await cord.trees()).toHaveLength(1);
    expect(cord.claude.requests).toHaveLength(6);
  });

  test("answers in both places at once give one answer, and the loser is told", async () => {
    const cord = await startCord(asking(), { transport, withGitHub });
    const { slack, api, member, said, repo } = cord;
    const issue = await open(cord);
    const [question, copy] = await Promise.all([
      said(api, "Which colour?"),
      comment(cord, issue, "/cord answer colour"),
    ]);
    expect(slack.pings(question)).toEqual([]);
    await Promise.all([member.click(question, "Red"), repo.as("maintainer").comment(issue, "Blue")]);

    await said(api, "Answered by");
    const slackWon = slack.render(question).includes("Answered by member: Red");
    await comment(cord, issue, slackWon ? "Chose Red" : "Chose Blue");
    await (slackWon ? comment(cord, issue, "already answered by member") : said(api, "already answered by maintainer"));
    await cord.idle();
    expect(copy.body).toContain(slackWon ? "Answered by member" : "Answered by maintainer");
    expect(api.messages).toEqual([question]);
    expect(cord.claude.requests).toHaveLength(2);
  });
});

test("in the thread of a question from GitHub, chatter is discussion and a mention answers", async () => {
  const cord = await startCord(asking({ to: "maintainer" }), { withGitHub });
  const { slack, api, said } = cord;
  const namesake = slack.person("maintainer");
  const issue = await open(cord);
  const question = await said(api, "Which colour?");
  expect(slack.pings(question)).toEqual([]);
  expect(slack.render(question).replace(/:\d+\//, "/")).toMatchInlineSnapshot(`
    "acme/api: Paint the shed
    <http://127.0.0.1/acme/api/issues/1|Open on GitHub>
    Question for maintainer
    Which colour?
    [Red] [Blue]
    Pick one. Any member can also type \`/cord answer colour your answer\` in the channel."
  `);
  await cord.idle();
  await namesake.reply(question, "Hm, hard to say");
  await namesake.mention(question, "Green, on reflection");
  await comment(cord, issue, "Chose Green, on reflection");
});

test("a tick on a tree from Slack counts, though its comment is deleted before the webhook arrives", async () => {
  const cord = await startCord(asking(), { withGitHub });
  const { api, member, said, repo, github } = cord;
  await member.command(api, "/cord Paint the shed");
  await said(api, "Which colour?");
  const question = await comment(cord, repo.issue(1), "/cord answer colour");
  github.webhooks.hold("issue_comment.edited");
  await repo.as("maintainer").tick(question, "Red");
  await repo.as("maintainer").deleteComment(question);
  await comment(cord, repo.issue(1), "/cord answer colour");
  await cord.idle();
  await github.webhooks.resume();
  await said(api, "Chose Red");
});

test("a public repository gets an issue only after the person confirms, and only one", async () => {
  const cord = await startCord(() => complete("Painted."), { withGitHub, repo: { private: false } });
  const { api, member, said, idle, trees } = cord;
  await member.command(api, "/cord A secret plan");
  await member.click(await said(api, "is public"), "Cancel");
  await said(api, "No issue was opened");
  await member.command(api, "/cord Paint the shed");
  const warning = { ...(await said(api, "is public")) };
  await idle();
  expect(cord.repo.issues).toEqual([]);

  await Promise.all([member.click(warning, "Open a public issue"), member.click(warning, "Open a public issue")]);
  await said(api, "Painted.");
  await idle();
  expect(cord.repo.issues).toHaveLength(1);
  expect(await trees()).toHaveLength(1);
});

test("a mention reads the repository in a linked channel only, and opens no issue", async () => {
  const script = byNode({ root: [call("read_file", { path: "README.md" }), ({ input }) => complete(`Saw: ${input}`)] });
  const cord = await startCord(script, { withGitHub, repo: { files: { "README.md": "The launch is in May." } } });
  const { slack, api, general, member, said } = cord;
  for (const channel of [api, general]) await member.mention(channel, "When is the launch?");
  expect(slack.render(await said(api, "Saw:"))).toContain("in May");
  expect(slack.render(await said(general, "Saw:"))).not.toContain("in May");
  expect(cord.repo.issues).toEqual([]);
});

test("a shared channel gets nothing from a private repository", async () => {
  const cord = await startCord(asking(), { withGitHub });
  const { api, member, said } = cord;
  api.shared = true;
  await comment(cord, await open(cord), "/cord answer colour");
  await cord.idle();
  expect(api.messages).toEqual([]);

  await member.command(api, "/cord Paint the fence");
  await said(api, "this tree reads no repository");
  expect((await cord.trees())[0]!.header.repository).toBeUndefined();
});

test("once a channel becomes shared, nothing more is posted there", async () => {
  const cord = await startCord(asking(), { withGitHub });
  const { slack, api, repo, said, asked, skip } = cord;
  await asked(api);
  await comment(cord, repo.issue(1), "/cord answer colour");
  api.shared = true;
  await repo.as("maintainer").comment(repo.issue(1), "/cord answer colour Ultraviolet");
  await comment(cord, repo.issue(1), "Chose Ultraviolet");
  await said(api, "now shared with another organisation");
  await skip(6 * MINUTE_MS);
  expect(slack.transcript(api)).not.toContain("Ultraviolet");
});

test("once a channel is unlinked, its trees no longer read the repository to it", async () => {
  const cord = await startCord(byNode({ root: [complete("First."), complete("Second.")] }), { withGitHub });
  const { slack, api, member, said } = cord;
  const { message } = await member.mention(api, "What is in there?");
  await said(api, "Done");
  await cord.restart({ CORD_SLACK_CHANNELS: undefined });
  await member.mention(message, "And what else?");
  await said(api, "no longer linked");
  await cord.idle();
  expect(slack.transcript(api)).not.toContain("Second.");
});

test("/cord in a channel linked to a repository that Cord cannot reach says so", async () => {
  const cord = await startCord(asking(), { withGitHub });
  await cord.restart({ CORD_SLACK_CHANNELS: `${cord.api.id}=acme/missing` });
  await cord.member.command(cord.api, "/cord Paint the shed");
  expect(cord.slack.render(await cord.said(cord.api, "Nothing was started"))).toContain("acme/missing");
  expect(await cord.trees()).toEqual([]);
});

test("an archived channel does not hold up a tree that GitHub shows", async () => {
  const cord = await startCord(asking(), { withGitHub });
  cord.api.archived = true;
  const issue = await open(cord);
  await comment(cord, issue, "/cord answer colour");
  await cord.repo.as("maintainer").comment(issue, "Red");
  expect(await comment(cord, issue, "Chose Red")).toBeDefined();
});

test("an approval of writes to GitHub cannot be given in Slack", async () => {
  const relabel = defineTool({
    name: "relabel",
    description: "Changes labels.",
    input: z.object({}),
    approval: async () => ({ subject: "github:batch", question: "Relabel everything?" }),
    run: async () => ({ text: "Done." }),
  });
  const cord = await startCord(byNode({ root: [call("relabel"), complete("Relabelled.")] }), {
    withGitHub,
    extraTools: [() => [relabel]],
  });
  const { slack, api, member, said } = cord;
  await member.command(api, "/cord Tidy the labels");
  const question = await said(api, "Relabel everything?");
  expect(slack.render(question)).toContain("Open on GitHub");
  expect(question.blocks!.map(({ type }) => type)).not.toContain("actions");
  await cord.idle();
  await member.reply(question, "Yes");
  await member.mention(question, "answer approval yes");
  await member.command(api, "/cord answer approval yes");
  await cord.idle();
  expect(slack.transcript(api).match(/only on GitHub/g)).toHaveLength(4);
  expect(cord.claude.requests).toHaveLength(1);
});
