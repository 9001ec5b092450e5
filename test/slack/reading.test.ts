import { expect, test } from "vitest";
import { byNode, complete } from "../fakes/script.ts";
import { asking, startCord } from "./setup.ts";

const withGitHub = true;
const files = [{ name: "prod.log", mimetype: "text/plain", content: "customer=INTERNAL" }];

async function askedOnGitHub(repo = {}) {
  const cord = await startCord(asking(), { withGitHub, repo });
  const issue = await cord.repo.as("maintainer").openIssue({ title: "Paint the shed", labels: ["cord"] });
  const question = await cord.said(cord.api, "Which colour?");
  await cord.idle();
  return { cord, issue, question };
}

test("a file that comes with an answer reaches the model, and not the issue", async () => {
  const { cord, issue, question } = await askedOnGitHub();
  await cord.member.mention(question, "see the log", { files });
  await cord.github.until(() => issue.comments.find(({ body }) => body.includes("Chose see the log")));
  expect(cord.claude.requests[1]!.prompt).toContain("INTERNAL");
  expect(issue.comments.map(({ body }) => body).join()).not.toContain("INTERNAL");
});

test("with a public issue, the question says so and files are refused", async () => {
  const { cord, question } = await askedOnGitHub({ private: false });
  expect(cord.slack.render(question)).toContain("is public");
  await cord.member.mention(question, "see the log", { files });
  await cord.said(cord.api, "takes no files");
  expect(cord.claude.requests).toHaveLength(1);
});

test("a repository that limits who may start gives Slack no say", async () => {
  const { cord, question } = await askedOnGitHub({ files: { ".github/cord.yml": "who_may_start: [maintainer]" } });
  const { slack, api, member } = cord;
  expect(slack.render(question)).not.toContain("[Red]");
  for (const text of ["budget 50", "Red"]) await member.mention(question, text);
  await member.reply(question, "Red");
  await member.command(api, "/cord Paint the fence");
  await member.mention(api, "What is in there?");
  await slack.until(() => cord.posts(api, "limits who may start").length === 2);
  await cord.idle();
  expect(cord.posts(api, "only on GitHub")).toHaveLength(4);
  expect(cord.claude.requests).toHaveLength(1);
});

test("once a channel is linked elsewhere, its old trees take no follow-up", async () => {
  const cord = await startCord(byNode({ root: [complete("First."), complete("Second.")] }), { withGitHub });
  const { message } = await cord.member.mention(cord.api, "What is in there?");
  await cord.said(cord.api, "Done");
  cord.github.addRepo("acme/site", { private: false });
  await cord.restart({ CORD_SLACK_CHANNELS: `${cord.api.id}=acme/site` });
  await cord.member.mention(message, "And what else?");
  await cord.said(cord.api, "no longer linked");
  expect(cord.claude.requests).toHaveLength(1);
});

test("/cord with a status, a near command or an option starts nothing beside a question from GitHub", async () => {
  const { cord, question } = await askedOnGitHub();
  const { api, member, said } = cord;
  await member.command(api, "/cord status");
  await said(api, "Waiting for an answer");
  await member.command(api, "/cord cancel");
  await said(api, "Did you mean `/cord stop`?");
  await member.command(api, "/cord Red");
  await cord.slack.until(() => cord.slack.render(question).includes("Answered by member: Red"));
  expect(cord.repo.issues).toHaveLength(1);
});

test("emoji and thanks neither answer nor follow up, and two commands at once are refused", async () => {
  const cord = await startCord(asking());
  const { general, member, said } = cord;
  const { question } = await cord.asked();
  await member.reply(question, ":eyes:");
  await member.reply(question, "@cord answer colour Red\n@cord pause");
  await said(general, "one command at a time");
  await member.reply(question, "Blue");
  await said(general, "Chose Blue");
  for (const text of ["thanks @cord", "@cord :+1:"]) await member.reply(question, text);
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(2);
});
