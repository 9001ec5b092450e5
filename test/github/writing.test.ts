import { expect, test } from "vitest";
import { takeAllowance } from "../../src/github/allowance.ts";
import { RECHECK_MS, SETTLE_MS } from "../../src/runtime/mirror.ts";
import { mentions } from "../fakes/github/text.ts";
import { ask, byNode, complete, gate } from "../fakes/script.ts";
import { startCord } from "../support/server.ts";
import { asking, done, planning, SIZES, task, withConfig } from "./scripts.ts";

const tasks = (count: number) => Array.from({ length: count }, (_, index) => task(`t${index}`));
const isAnswer = ({ operation, body }) => operation === "issues/create-comment" && body.body.includes("### Answer");

test("an answer after the token has expired still gets its result posted", async () => {
  const { cord, issue } = await asking();
  cord.github.advance(61 * 60_000);
  await cord.maintainer.comment(issue, "2");
  await cord.said(issue, "### Answer");
  expect(cord.github.requests.filter(({ status }) => status === 401)).toHaveLength(1);
});

test("all of a 70,000-character result can be read, from the root and from a task", async () => {
  const lines = Array.from({ length: 1000 }, (_, line) => `Line ${line} ${"word ".repeat(12)}end.`);
  const long = complete(lines.join("\n\n"));
  const cord = await startCord(byNode({ root: [[task("big"), complete("Planned.")], long], big: long }));
  const issue = await cord.open();
  await cord.said(issue, "Line 999 ");
  const sub = await cord.github.until(() => issue.children.find((child) => cord.comments(child).length));
  for (const posts of [issue.comments, [sub, ...sub.comments]]) {
    const shown = posts.map(({ body }) => body).join("\n");
    expect(lines.filter((line) => !shown.includes(line))).toEqual([]);
  }
});

test("when the 21st creation is refused, agents carry on, other installations too, and the mirror catches up", async () => {
  const cord = await startCord(planning(tasks(30)), withConfig("max_sub_issues: 30\nbudget: 50"));
  let creations = 0;
  cord.github.failNext(({ operation }) => operation === "issues/create" && ++creations === 21, {
    retryAfterSeconds: 90,
  });
  const issue = await cord.open();
  await cord.github.until(() => creations === 21);
  await cord.eventually(async () => expect((await cord.trees())[0]!.state).toBe("complete"));
  cord.claude.script = done;
  const elsewhere = await cord.github
    .addRepo("other/app")
    .as("admin")
    .openIssue({ title: "Go", labels: ["cord"] });
  await cord.said(elsewhere, "All done.");
  expect(issue.children).toHaveLength(20);

  await cord.idle();
  cord.clock.advance(90_000);
  await cord.github.until(() => issue.children.filter(({ state }) => state === "closed").length === 30);
  expect(cord.github.limitsHit).toEqual([]);
});

test.each(["full", "deep", "old server", "checklist"])("%s: a checklist item serves, with its result", async (why) => {
  const cord = await startCord(planning([task("dig")]), {
    github: { subIssues: why !== "old server" },
    ...(why === "checklist" && withConfig("mirror: checklist")),
  });
  const issue = await cord.maintainer.openIssue({ title: "Go" });
  for (let top = issue, count = { full: 100, deep: 7 }[why] ?? 0; count > 0; count--) {
    const other = await cord.maintainer.openIssue({ title: "Other" });
    await (why === "full" ? cord.maintainer.addSubIssue(issue, other) : cord.maintainer.addSubIssue(other, top));
    top = other;
  }
  await cord.maintainer.label(issue, "cord");
  await cord.said(issue, /Task results.*Result of dig/s);
  await cord.said(issue, /- \[x\] Do dig · `dig`$/m);
  expect(cord.repo.issues.filter(({ author }) => author === cord.github.bot)).toEqual([]);
});

test("a tree gets twenty sub-issues, and the other results share a comment", async () => {
  const cord = await startCord(planning(tasks(22)));
  const issue = await cord.open();
  await cord.said(issue, "Cord has finished");
  await cord.idle();
  expect(issue.children).toHaveLength(20);
  expect(cord.comments(issue, "Task results").map(({ body }) => body.match(/Result of/g)?.length)).toEqual([2]);
});

test("when the hour's allowance is low, sub-issues give way, and questions and answers still go out", async () => {
  const cord = await startCord(planning([task("dig"), ask(SIZES)]));
  for (let minute = 0; minute < 7; minute++) {
    await Promise.all(
      Array.from({ length: 65 }, () => takeAllowance(cord.runtime, cord.repo.installation.id, "urgent")),
    );
    cord.clock.advance(64_000);
  }
  const issue = await cord.open();
  await cord.said(issue, "a question for you");
  await cord.maintainer.comment(issue, "2");
  await cord.said(issue, "### Answer");
  await cord.idle();
  cord.clock.advance(3_600_000);
  await cord.said(issue, /Task results.*Result of dig/s);
  expect(issue.children).toEqual([]);
});

test("nobody is mentioned but the person asked", async () => {
  const children = ["a", "b", "c", "d", "e"].map((name) =>
    task(name, { goal: "Help @someone", prompt: "cc @acme/all" }),
  );
  const question = ask({ question: "Is @someone right?", options: ["@someone is", "No"] });
  const cord = await startCord(planning([...children, question], { "*": complete("Thanks, @someone") }));
  const issue = await cord.open("What does @someone want?");
  await cord.said(issue, "a question for you");
  await cord.maintainer.comment(issue, "1");
  await cord.said(issue, "Cord has finished");
  await cord.idle();
  const texts = [...cord.comments(issue), ...issue.children].map(({ body }) => body);
  expect([...texts, ...issue.children.map(({ title }) => title)].flatMap(mentions)).toEqual(["maintainer"]);
});

test.each([
  ["never lands", { drop: true }],
  ["had landed", { commitAfterMs: 0 }],
  ["lands after it was sent again", { commitAfterMs: 60_000 }],
])("a comment that fails and %s ends up there once", async (_, fault) => {
  const cord = await startCord(done);
  cord.github.failNext(isAnswer, fault);
  const issue = await cord.open();
  const failed = await cord.github.until(() => cord.github.requests.find(isAnswer));
  const copy = await cord.repo.as("outsider").comment(issue, failed.body.body);
  for (const ms of [SETTLE_MS, 60_000, RECHECK_MS]) {
    await cord.idle();
    cord.clock.advance(ms);
  }
  await cord.idle();
  expect(cord.comments(issue, "### Answer")).toHaveLength(1);
  expect(issue.comments).toContain(copy);
});

test("a sub-issue that lands after it was sent again is closed as a duplicate", async () => {
  const cord = await startCord(planning([task("dig")]));
  cord.github.failNext("issues/create", { commitAfterMs: 60_000 });
  const issue = await cord.open();
  await cord.said(issue, "### Answer");
  for (const ms of [SETTLE_MS, 60_000, RECHECK_MS]) {
    await cord.idle();
    cord.clock.advance(ms);
  }
  await cord.github.until(() => cord.repo.issue(3).state === "closed");
  expect(cord.repo.issue(2).stateReason).toBe("completed");
  expect(cord.repo.issue(3).body).toContain("opened this twice");
});

test("a deleted status comment or question is posted again", async () => {
  const { cord, issue } = await asking();
  for (const comment of cord.comments(issue)) await cord.maintainer.deleteComment(comment);
  await cord.said(issue, "Cord is waiting for an answer");
  await cord.maintainer.tick(await cord.said(issue, "a question for you"), "1K-10K");
  await cord.said(issue, "### Answer");
});

test("a deleted sub-issue becomes a checklist item", async () => {
  const slow = gate();
  const cord = await startCord(planning([task("dig")], { dig: slow.hold(complete("Dug.")) }));
  const issue = await cord.open();
  await cord.maintainer.deleteIssue(await cord.github.until(() => issue.children[0]));
  slow.open();
  await cord.said(issue, /Task results.*Dug/s);
});

const changes = {
  deleted: ({ maintainer }, issue) => maintainer.deleteIssue(issue),
  locked: ({ maintainer }, issue) => maintainer.lock(issue),
  transferred: ({ maintainer, github }, issue) => maintainer.transfer(issue, github.addRepo("acme/web")),
  archived: ({ maintainer }) => maintainer.archiveRepository(),
  uninstalled: ({ maintainer }) => maintainer.uninstall(),
};

test.each(Object.keys(changes))("%s: the tree stops, and no other starts", async (change) => {
  const { cord, issue } = await asking();
  await changes[change](cord, issue);
  await cord.idle();
  expect(await cord.trees()).toMatchObject([{ root: { state: "cancelled", reason: expect.stringContaining(change) } }]);
});

test.each(Object.keys(changes))("%s with no webhook: the tree stops at its next write", async (change) => {
  const slow = gate();
  const plan = [ask(SIZES), complete("Planned.")];
  const cord = await startCord(byNode({ root: slow.hold(plan) }));
  const issue = await cord.open();
  await cord.said(issue, "Cord is working");
  cord.github.webhooks.drop();
  await changes[change](cord, issue);
  slow.open();
  await cord.eventually(async () => expect(await cord.trees()).toMatchObject([{ state: "cancelled" }]));
});

test("once an issue is unlocked, Cord says why it stopped", async () => {
  const { cord, issue } = await asking();
  await cord.maintainer.lock(issue);
  await cord.idle();
  await cord.maintainer.unlock(issue);
  await cord.said(issue, "**Cord has stopped.** The issue was locked");
});

test.each(["told", "not told"])("a tree carries on when its repository is renamed and Cord is %s", async (told) => {
  const { cord, issue } = await asking();
  if (told === "not told") cord.github.webhooks.drop("repository");
  await cord.maintainer.renameRepository("gateway");
  await cord.maintainer.comment(issue, "2");
  await cord.said(issue, "### Answer");
  await cord.said(issue, "Cord has finished");
});

test("a stop is heard while GitHub refuses writes", async () => {
  const { cord, issue } = await asking();
  cord.github.failNext("issues/create-comment", { retryAfterSeconds: 600 });
  await cord.maintainer.comment(issue, "/cord help");
  await cord.idle();
  await cord.maintainer.comment(issue, "/cord stop");
  await cord.idle();
  expect(await cord.trees()).toMatchObject([{ state: "cancelled" }]);
  expect(cord.github.requests.findLast(({ isWrite }) => isWrite)!.status).toBe(403);
});
