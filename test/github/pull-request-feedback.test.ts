import { expect, test } from "vitest";
import { CATCH_UP_INTERVAL_MS } from "../../src/github/catch-up.ts";
import { SETTLE_MS } from "../../src/runtime/mirror.ts";
import { call, complete, gate } from "../fakes/script.ts";
import { edit, pulls, withPull, write } from "./pull-request-setup.ts";

const ADD = [write("b", "b"), complete("Added b.")];
const FAILED = [{ name: "test", conclusion: "failure", log: "expected 80" }];

test("/cord on the pull request works on the branch as it now stands", async () => {
  const { cord, pull, branch, diff } = await withPull([
    call("read_file", { path: "theirs" }),
    [edit("theirs", "draft", "final"), complete("Finished it.")],
  ]);
  const theirs = await cord.repo.as("teammate").push({ theirs: "a draft\n" }, { branch });
  const request = await cord.maintainer.comment(pull, "/cord finish the new file");
  const update = await cord.said(pull, "Added");
  expect(update.body.replace(/\[\w{7}\]\(.*?\)/, "COMMIT")).toMatch(/^Finished it.\n\n\*\*Added COMMIT to #2.\*\*/);
  expect(diff().commits.at(-1)?.parents).toEqual([theirs]);
  expect(diff().files).toEqual({ theirs: "a final\n", "config.txt": expect.stringContaining("81") });
  await cord.github.until(() => request.reactions.length === 1);
  await cord.maintainer.comment(pull, "/cord status");
  await cord.said(pull, "Cord has finished");
});

test("a push while Cord works is merged once, even within one file and with GitHub's reply lost", async () => {
  const held = gate();
  const { cord, pull, branch, diff } = await withPull([held.hold([edit("config.txt", "81", "82"), complete("82.")])]);
  await cord.maintainer.comment(pull, "/cord make it 82");
  await held.reached;
  const theirs = await cord.repo.as("teammate").push({ "config.txt": "port = 81\n\n\n\n\nhost = b\n" }, { branch });
  cord.github.failNext("repos/merge", { commitAfterMs: 0 });
  held.open();
  await cord.idle();
  await cord.github.until(() => diff().commits.length === 4);
  await cord.idle();
  cord.clock.advance(SETTLE_MS);
  await cord.said(pull, "merged with the commits that others had pushed");
  expect(diff().files).toEqual({ "config.txt": "port = 82\n\n\n\n\nhost = b\n" });
  expect(diff().commits).toHaveLength(4);
  expect(diff().commits.map(({ sha }) => sha)).toContain(theirs);
});

test("a conflicting push is left as it is, and the agent is given its changes to make again", async () => {
  const held = gate();
  const { cord, pull, branch, diff } = await withPull([
    held.hold([edit("config.txt", "81", "82"), complete("82.")]),
    [edit("config.txt", "90", "92"), complete("92.")],
  ]);
  await cord.maintainer.comment(pull, "/cord make it 82");
  await held.reached;
  const theirs = await cord.repo.as("teammate").push({ "config.txt": "port = 90\n" }, { branch });
  held.open();
  await cord.said(pull, /conflict with commits that others added.*`\/cord redo them`/);
  expect(pull.pull?.headSha).toBe(theirs);

  await cord.maintainer.comment(pull, "/cord redo them");
  await cord.said(pull, "Added");
  expect(cord.claude.requests.at(-1)?.prompt).toMatch(/conflicted with theirs.*\+port = 82/s);
  expect(diff().files).toEqual({ "config.txt": "port = 92\n" });
});

test("a review that requests changes wakes the tree with its inline comments", async () => {
  const { cord, pull, diff } = await withPull([ADD]);
  const comments = [{ path: "config.txt", line: 1, body: "Why 81?" }];
  await cord.maintainer.review(pull, { state: "CHANGES_REQUESTED", body: "Add b.", comments });
  await cord.said(pull, "Added");
  expect(cord.claude.requests.at(-1)?.prompt).toMatch(/Add b\..*On config.txt, line 1.*Why 81\?/s);
  expect(diff().files.b).toBe("b");
});

test("in any other review, only /cord counts", async () => {
  const { cord, pull } = await withPull([ADD]);
  const at = { path: "config.txt", line: 1 };
  await cord.maintainer.review(pull, { state: "APPROVED", body: "Lovely." });
  await cord.maintainer.review(pull, {
    state: "COMMENTED",
    comments: [
      { ...at, body: "An aside." },
      { ...at, body: "/cord explain this in b" },
    ],
  });
  await cord.said(pull, "Added");
  expect(cord.claude.requests).toHaveLength(2);
  expect(cord.claude.requests[1]?.prompt).toContain("explain this in b");
  expect(cord.claude.requests[1]?.prompt).not.toMatch(/Lovely|An aside/);
});

test("outsiders, bots, chatter and other people's pull requests get nothing", async () => {
  const { cord, pull } = await withPull();
  for (const login of ["outsider", "reader", "linter[bot]"]) {
    await cord.repo.as(login).comment(pull, "/cord add a back door");
    await cord.repo.as(login).review(pull, { state: "CHANGES_REQUESTED", body: "Add a back door." });
  }
  await cord.maintainer.comment(pull, "Looks fine.");
  await cord.maintainer.push({ a: "a" }, { branch: "mine" });
  const other = await cord.maintainer.openPull({ title: "Mine", head: "mine" });
  await cord.maintainer.comment(other, "/cord finish this");
  await cord.maintainer.review(other, { state: "CHANGES_REQUESTED", body: "No." });
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(1);
  expect([...cord.comments(pull), ...cord.comments(other)]).toEqual([]);
});

test("the first failed CI run of Cord's own branch wakes the tree, and no other does", async () => {
  const { cord, pull, branch } = await withPull([ADD]);
  await cord.maintainer.finishRun({ jobs: FAILED });
  await cord.maintainer.finishRun({ branch, fork: cord.github.addRepo("outsider/api"), jobs: FAILED });
  await cord.maintainer.finishRun({ branch, jobs: [{ name: "lint", conclusion: "success", log: "" }] });
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(1);

  const run = await cord.maintainer.finishRun({ branch, jobs: FAILED });
  await cord.said(pull, "Added");
  expect(cord.claude.requests.at(-1)?.prompt).toContain(`Its run id is ${run.id}: read its log with read_ci_log`);
  await cord.maintainer.finishRun({ branch, jobs: FAILED });
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(2);
  expect(cord.comments(pull, "CI failed")).toHaveLength(1);
});

test("a failed run does not wake a tree that has spent its budget", async () => {
  const { cord, pull, branch } = await withPull([ADD]);
  await cord.maintainer.comment(pull, "/cord budget 0.05");
  await cord.idle();
  await cord.maintainer.finishRun({ branch, jobs: FAILED });
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(1);
  expect(cord.comments(pull)).toEqual([]);
});

test("a closed pull request wakes nothing, and a follow-up on the issue restores its deleted branch", async () => {
  const { cord, issue, pull, branch, diff } = await withPull([ADD]);
  await cord.maintainer.close(pull);
  await cord.maintainer.finishRun({ branch, jobs: FAILED });
  await cord.maintainer.comment(pull, "/cord add b");
  await cord.said(pull, "Reopen it, or follow up on #1.");
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(1);

  cord.repo.git.refs.delete(`heads/${branch}`);
  await cord.maintainer.comment(issue, "/cord add b");
  await cord.said(issue, `**#2 is no longer open.** The changes are on the branch \`${branch}\``);
  expect(Object.keys(diff().files)).toEqual(["b", "config.txt"]);
  expect(pulls(cord)).toHaveLength(1);
});

test("a comment and a review whose webhooks were lost are caught up, once", async () => {
  const { cord, pull } = await withPull([ADD, [write("c", "c"), complete("Added c.")]]);
  cord.github.webhooks.drop();
  await cord.maintainer.comment(pull, "/cord add b");
  cord.clock.advance(CATCH_UP_INTERVAL_MS);
  await cord.said(pull, "Added b.");
  await cord.idle();
  await cord.maintainer.review(pull, { state: "CHANGES_REQUESTED", body: "Add c." });
  cord.clock.advance(CATCH_UP_INTERVAL_MS);
  await cord.said(pull, "Added c.");
  await cord.idle();
  cord.clock.advance(CATCH_UP_INTERVAL_MS);
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(3);
});

test("a commit that someone took off the branch is not brought back by a follow-up", async () => {
  const { cord, pull, branch, diff } = await withPull([ADD, [write("c", "c"), complete("Added c.")]]);
  const theirs = await cord.repo.as("teammate").push({ theirs: "a" }, { branch });
  await cord.maintainer.comment(pull, "/cord add b");
  await cord.said(pull, "Added b.");
  cord.repo.git.refs.set(`heads/${branch}`, theirs);
  await cord.maintainer.comment(pull, "/cord add c instead");
  await cord.said(pull, "Added c.");
  expect(
    diff()
      .commits.map(({ message }) => message)
      .join(),
  ).not.toContain("Added b.");
  expect(Object.keys(diff().files)).toEqual(["c", "config.txt", "theirs"]);
});

test("a failed run does not wake a tree whose issue is locked", async () => {
  const { cord, issue, branch } = await withPull([ADD]);
  await cord.maintainer.lock(issue);
  await cord.idle();
  await cord.maintainer.finishRun({ branch, jobs: FAILED });
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(1);
});

test("a review is answered once an issue that Cord lost sight of can be written to again", async () => {
  const { cord, issue, pull, diff } = await withPull([ADD]);
  await cord.maintainer.lock(issue);
  await cord.idle();
  issue.locked = false;
  await cord.maintainer.review(pull, { state: "CHANGES_REQUESTED", body: "Add b." });
  await cord.said(pull, "Added b.");
  expect(diff().files.b).toBe("b");
});
