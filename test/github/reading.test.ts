import { expect, test } from "vitest";
import { ask, complete } from "../fakes/script.ts";
import { startCord } from "../support/server.ts";
import { asking, done, planning, SIZES, task, withConfig } from "./scripts.ts";

const MINUTE_MS = 60_000;

async function finished() {
  const cord = await startCord(() => complete("Done."));
  const issue = await cord.open();
  return { cord, issue, answer: await cord.said(issue, "### Answer") };
}

async function assigned() {
  const cord = await startCord(planning([task("sign", { assignee: "teammate" })]));
  const issue = await cord.open();
  const subIssue = await cord.github.until(() => cord.repo.issues[1]);
  await cord.idle();
  return { cord, issue, subIssue, teammate: cord.repo.as("teammate") };
}

test("text hidden in links, mathematics and diagrams reaches no model", async () => {
  const cord = await startCord(done);
  const body = 'Fix it. <a href="SECRET a"></a> [ ](<SECRET b>) $\\phantom{SECRET}$\n\n```mermaid\n%% SECRET\n```';
  await cord.said(await cord.open("Bug", body), "### Answer");
  expect(cord.claude.requests[0]!.prompt).toContain("Fix it.");
  expect(cord.claude.requests[0]!.prompt).not.toContain("SECRET");
});

test("other ways to say stop get a suggestion or stop the work, and cost nothing", async () => {
  const { cord, issue, node } = await asking();
  const almost = ["/cord cancel", "/cord stop, wrong issue", "@cord stop", "`/cord stop`"];
  for (const text of almost) await cord.maintainer.comment(issue, text);
  const other = await cord.maintainer.openIssue({ title: "Other" });
  await cord.maintainer.comment(other, "/cord abort");
  await cord.said(other, "as a new comment");
  await cord.github.until(() => cord.comments(issue, "Did you mean `/cord stop`?").length === almost.length);
  expect((await node("size")).state).toBe("waiting");

  await cord.maintainer.comment(issue, "/cord please stop");
  await cord.said(issue, "Cord has stopped");
  await cord.maintainer.comment(issue, "/cord resume");
  await cord.said(issue, "That work has stopped. `/cord retry`");
  expect(cord.claude.requests).toHaveLength(1);
  expect(await cord.trees()).toHaveLength(1);
});

test("two commands at once, or words that a retry would drop, are refused whole", async () => {
  const { cord, issue, node } = await asking([SIZES, { name: "ship", question: "Ship?" }]);
  const crowded = ["/cord budget 10\n/cord pause", "/cord answer ship yes\n/cord answer size 2", "/cord retry\nUse Go"];
  for (const text of crowded) await cord.maintainer.comment(issue, text);
  await cord.github.until(() => cord.comments(issue, "one command at a time").length === crowded.length);
  expect((await node("ship")).state).toBe("waiting");
  expect(issue.comments.flatMap(({ reactions }) => reactions)).toEqual([]);
});

test("thanks, emoji and promises are no answer, but a bare name is", async () => {
  const { cord, issue } = await asking();
  for (const text of ["👍", "+1", ":eyes:", "Thanks!", "Thanks, let me check and get back to you", "@alice"]) {
    await cord.maintainer.comment(issue, text);
  }
  expect((await cord.said(issue, "### Answer")).body).toMatch(/Answer: @.?alice/);
});

test("thanks buys no follow-up", async () => {
  const { cord, issue } = await finished();
  await cord.maintainer.comment(issue, "/cord thanks!");
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(1);
});

test("an option after /cord answers the open question", async () => {
  const { cord, issue } = await asking();
  await cord.repo.as("teammate").comment(issue, "/cord 2");
  await cord.said(issue, "**Answered by teammate:** 1K-10K");
});

test("guidance keeps what stands above it and what it quotes, except Cord's own posts", async () => {
  const { cord, issue, answer } = await finished();
  const ours = answer.body.replace(/^/gm, "> ");
  await cord.maintainer.comment(issue, `${ours}\n\nKeep the API.\n\n/cord fix this error:\n> TypeError: no`);
  const { prompt } = await cord.github.until(() => cord.claude.requests[1]);
  expect(prompt).toMatch(/maintainer:\nKeep the API.\n\nfix this error:\n> TypeError: no$/);
});

test("the person asked is told once when a quote kept their words from being the answer", async () => {
  const { cord, issue, node } = await asking();
  for (const size of [5000, 6000]) await cord.maintainer.comment(issue, `> Error: too many clients\n\nAbout ${size}`);
  await cord.said(issue, "quotes something else");
  await cord.idle();
  expect(cord.comments(issue, "/cord answer size your answer")).toHaveLength(1);
  expect((await node("size")).state).toBe("waiting");
});

test.each(["Time ran out", "already answered by teammate"])("the person asked is told once: %s", async (notice) => {
  const { cord, issue } = await asking([{ ...SIZES, default: "<1K", timeout_minutes: 5 }]);
  if (notice === "Time ran out") cord.clock.advance(6 * MINUTE_MS);
  else await cord.repo.as("teammate").comment(issue, "2");
  await cord.said(issue, "### Answer");
  for (const text of ["About 50000", "Or more"]) await cord.maintainer.comment(issue, text);
  await cord.said(issue, notice);
  await cord.idle();
  expect(cord.comments(issue, notice)).toHaveLength(1);
});

test("an approval that is neither yes nor no is asked again", async () => {
  const cord = await startCord(planning([task("a")]), withConfig("approve_plan: true"));
  const issue = await cord.open();
  await cord.said(issue, "your approval is needed");
  for (const text of ["Yes, but skip the docs", "No problem"]) await cord.maintainer.comment(issue, text);
  await cord.github.until(() => cord.comments(issue, "not a clear yes or no").length === 2);
  await cord.maintainer.comment(issue, "Looks good, go ahead 👍");
  expect((await cord.said(issue, "### Answer")).body).toContain("Result of a.");
});

test("a task with a sub-issue is completed there, by a closing comment with its quotes", async () => {
  const { cord, issue, subIssue, teammate } = await assigned();
  await teammate.comment(issue, "Tomorrow, I hope");
  await cord.idle();
  await teammate.close(subIssue, { comment: "Legal replied:\n\n> Approved only for the EU" });
  const { body } = await cord.said(issue, "### Answer");
  expect(body).toContain("Approved only for the EU");
  expect(body).not.toContain("Tomorrow");
});

test("an old comment is not a closing remark", async () => {
  const { cord, issue, subIssue, teammate } = await assigned();
  await teammate.comment(subIssue, "Which contract?");
  await cord.idle();
  cord.clock.advance(20 * MINUTE_MS);
  await teammate.close(subIssue);
  expect((await cord.said(issue, "### Answer")).body).toContain("without a comment");
});

test("after a fresh start, the old tree's sub-issue revives nothing", async () => {
  const cord = await startCord(planning([task("a"), ask(SIZES)]));
  const issue = await cord.open();
  await cord.github.until(() => cord.repo.issues[1]?.state === "closed");
  await cord.maintainer.unlabel(issue, "cord");
  await cord.said(issue, "Cord has stopped");
  await cord.maintainer.label(issue, "cord");
  await cord.github.until(() => cord.repo.issues[2]?.state === "closed");
  const [old, calls] = [cord.repo.issues[1]!, cord.claude.requests.length];
  await cord.maintainer.reopen(old);
  await cord.maintainer.comment(old, "/cord retry");
  await cord.github.until(() => cord.comments(old, "started afresh").length === 2 && old.state === "closed");
  expect(cord.claude.requests).toHaveLength(calls);
});
