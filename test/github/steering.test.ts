import { expect, test } from "vitest";
import { mentions } from "../fakes/github/text.ts";
import { byNode, complete, gate } from "../fakes/script.ts";
import { startCord } from "../support/server.ts";
import { asking, done, planning, task, withConfig } from "./scripts.ts";

/** A tree whose one task, on sub-issue #2, is in the middle of a model call. */
async function working() {
  const slow = gate();
  const cord = await startCord(planning([task("dig")], { dig: [slow.hold(complete("Dug.")), complete("Dug again.")] }));
  const issue = await cord.open();
  const sub = await cord.github.until(() => issue.children[0]);
  await slow.reached;
  await cord.idle();
  const tree = async () => (await cord.runtime.tree((await cord.trees())[0]!.id))!;
  return { cord, issue, sub, slow, tree };
}

test("pause, budget, resume, stop and retry are each acknowledged", async () => {
  const { cord, issue, slow, tree } = await working();
  const command = async (text: string) => {
    const comment = await cord.maintainer.comment(issue, text);
    await cord.github.until(() => comment.reactions.length === 1);
  };
  await command("/cord pause");
  await cord.said(issue, "Cord is paused");
  await command("/cord budget 10");
  await cord.said(issue, "of $10.00 spent");
  await command("/cord resume");
  expect((await tree()).named("dig")!.state).toBe("active");
  await command("/cord stop");
  await cord.said(issue, "**Cord has stopped.** Stopped by maintainer.");
  slow.open();
  await command("/cord retry");
  await cord.said(issue, "### Answer");
});

test("help, status, a slip and a refusal each get a reply and cost nothing", async () => {
  const { cord, issue } = await asking();
  for (const text of ["help", "stpo", "budget 1000", "budget lots", "stop nothing", "status"]) {
    await cord.maintainer.comment(issue, `/cord ${text}`);
  }
  await cord.github.until(() => cord.comments(issue).length === 8);
  const replies = cord
    .comments(issue)
    .slice(2)
    .map(({ body }) => body.split("\n")[0]);
  expect(replies).toEqual([
    "- `/cord status`: show where things stand",
    "Did you mean `/cord stop`? Nothing was done. If so, send that as a new comment or message.",
    "A tree's budget can be at most $50.00 here.",
    expect.stringContaining("Give the total in dollars"),
    expect.stringContaining("No task is named `nothing`"),
    expect.stringContaining("Cord is waiting for an answer"),
  ]);
  expect(cord.claude.requests).toHaveLength(1);
});

test("with no tree, a command says how to start one", async () => {
  const cord = await startCord(done);
  const issue = await cord.maintainer.openIssue({ title: "Go" });
  await cord.maintainer.comment(issue, "/cord stop");
  await cord.said(issue, "To start, add the `cord` label");
  expect(await cord.trees()).toEqual([]);
});

test("guidance on a sub-issue reaches that task", async () => {
  const { cord, issue, sub, slow } = await working();
  const comment = await cord.maintainer.comment(sub, "/cord dig near the oak");
  await cord.github.until(() => comment.reactions.length);
  slow.open();
  await cord.said(issue, "### Answer");
  expect(cord.claude.requests.findLast(({ node }) => node === "dig")!.prompt).toContain("dig near the oak");
});

test("a follow-up wakes a finished tree with its context", async () => {
  const cord = await startCord(byNode({ root: [complete("Forty."), complete("Quarante.")] }));
  const issue = await cord.open();
  const first = await cord.said(issue, "Forty.");
  await cord.maintainer.comment(issue, "/cord now in French");
  await cord.said(issue, "Quarante.");
  expect(cord.claude.requests[1]!.prompt).toMatch(/Forty.*now in French/s);
  expect(first.body).toContain("### Answer");
});

test("closing a sub-issue cancels its task, and reopening retries it", async () => {
  const { cord, issue, sub, slow } = await working();
  await cord.maintainer.close(sub);
  await cord.said(issue, "### Answer");
  await cord.github.until(() => sub.body.includes("maintainer closed its sub-issue."));
  slow.open();
  await cord.maintainer.reopen(sub);
  await cord.said(issue, "### Updated answer");
  await cord.github.until(() => sub.stateReason === "completed" && sub.body.includes("Dug."));
});

test("a task that is stopped, and redone before its sub-issue can be reopened, ends as completed", async () => {
  const { cord, sub, slow, tree } = await working();
  await cord.maintainer.comment(sub, "/cord stop");
  await cord.github.until(() => sub.stateReason === "not_planned");
  await cord.idle();
  slow.open();
  cord.github.failNext(({ isWrite }) => isWrite, { retryAfterSeconds: 90 });
  await cord.maintainer.comment(sub, "/cord retry");
  await cord.eventually(async () => expect((await tree()).named("dig")!.state).toBe("complete"));
  await cord.idle();
  expect(sub.stateReason).toBe("not_planned");
  cord.clock.advance(100_000);
  await cord.github.until(() => sub.stateReason === "completed" && sub.body.includes("Dug."));
});

test("without write access, closing, reopening and unlabelling change nothing", async () => {
  const { cord, issue, sub, slow, tree } = await working();
  const reader = cord.repo.as("reader");
  await reader.close(sub);
  await cord.github.until(() => sub.state === "open");
  await reader.unlabel(issue, "cord");
  await reader.close(issue);
  await reader.comment(sub, "/cord stop");
  await cord.idle();
  expect((await tree()).named("dig")!.state).toBe("active");

  slow.open();
  await cord.github.until(() => sub.state === "closed");
  await cord.said(issue, "### Answer");
  await reader.reopen(sub);
  await cord.github.until(() => sub.state === "closed");
  await reader.reopen(issue);
  await reader.label(issue, "cord");
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(3);
});

test("closing the root issue stops the tree and closes its sub-issues as not planned", async () => {
  const { cord, issue, sub } = await working();
  await cord.maintainer.close(issue);
  await cord.said(issue, "**Cord has stopped.** maintainer closed the issue.");
  await cord.github.until(() => sub.stateReason === "not_planned");
});

test("removing the label stops the tree and adding it starts another, in whichever order Cord hears", async () => {
  const { cord, issue } = await asking();
  cord.github.webhooks.hold();
  await cord.maintainer.unlabel(issue, "cord");
  await cord.maintainer.label(issue, "cord");
  await cord.github.webhooks.resume((held) => held.reverse());
  await cord.said(issue, "This no longer needs an answer");
  await cord.idle();
  expect((await cord.trees()).map(({ state }) => state)).toEqual(["waiting", "cancelled"]);
});

test("labelling an issue whose tree is running starts nothing, then or later", async () => {
  const slow = gate();
  const cord = await startCord(byNode({ root: slow.hold(complete("All done.")) }));
  const issue = await cord.maintainer.openIssue({ title: "Go" });
  await cord.maintainer.comment(issue, "/cord look into this");
  await cord.maintainer.label(issue, "cord");
  await cord.idle();
  slow.open();
  await cord.said(issue, "All done.");
  await cord.restart();
  await cord.idle();
  expect(await cord.trees()).toHaveLength(1);
});

test("an assigned task is a sub-issue whose closing comment is the result", async () => {
  const cord = await startCord(planning([task("sign", { assignee: "reader" })]));
  const issue = await cord.open();
  const sub = await cord.github.until(() => issue.children.find(({ assignees }) => assignees[0] === "reader"));
  await cord.idle();
  await cord.repo.as("outsider").close(sub, { comment: "Forged" });
  await cord.github.until(() => sub.state === "open");
  await cord.repo.as("reader").comment(sub, "Looking at it");
  await cord.repo.as("reader").close(sub, { comment: "Signed on Monday" });
  expect((await cord.said(issue, "### Answer")).body).toContain("Signed on Monday");
});

test("an assigned task that cannot have a sub-issue is put in a comment", async () => {
  const cord = await startCord(planning([task("sign", { assignee: "teammate" })]), { github: { subIssues: false } });
  const issue = await cord.open();
  expect(mentions((await cord.said(issue, "a task for you")).body)).toEqual(["teammate"]);
  await cord.repo.as("teammate").comment(issue, "Signed");
  expect((await cord.said(issue, "### Answer")).body).toContain("Signed");
});

test("with approve_plan, no task starts before a person says yes", async () => {
  const cord = await startCord(planning([task("dig")]), withConfig("approve_plan: true"));
  const issue = await cord.open();
  await cord.said(issue, "@maintainer");
  await cord.repo.as("outsider").comment(issue, "yes");
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(1);
  await cord.maintainer.comment(issue, "yes");
  await cord.said(issue, "### Answer");
});

test("a pause that arrives after the resume that followed it is skipped", async () => {
  const { cord, issue, tree } = await working();
  cord.github.webhooks.hold();
  await cord.maintainer.comment(issue, "/cord pause");
  await cord.maintainer.comment(issue, "/cord resume");
  await cord.github.webhooks.resume((held) => held.reverse());
  await cord.said(issue, "so it was skipped");
  expect((await tree()).named("dig")!.state).toBe("active");
});
