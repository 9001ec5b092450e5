import { expect, test } from "vitest";
import { CATCH_UP_INTERVAL_MS } from "../../src/github/catch-up.ts";
import { startCord } from "../support/server.ts";
import { asking, done } from "./scripts.ts";

test("a label and an answer from while the server was down are picked up", async () => {
  const { cord, issue } = await asking();
  await cord.stop();
  await cord.maintainer.comment(issue, "2");
  const other = await cord.open("Another");
  cord.clock.advance(3_600_000);
  await cord.start();
  await cord.said(issue, "### Answer");
  await cord.said(other, "a question for you");
});

test("a missed label does not count once an outsider has edited the issue", async () => {
  const cord = await startCord(done);
  await cord.stop();
  const issue = await cord.repo.as("outsider").openIssue({ title: "Go", body: "A" });
  await cord.maintainer.label(issue, "cord");
  await cord.repo.as("outsider").edit(issue, { body: "B" });
  await cord.start();
  await cord.said(issue, "remove the `cord` label and add it again");
  expect(await cord.trees()).toEqual([]);

  await cord.maintainer.unlabel(issue, "cord");
  await cord.maintainer.label(issue, "cord");
  await cord.said(issue, "All done.");
});

test("the timer finds a lost tick", async () => {
  const { cord, issue, question } = await asking();
  cord.github.webhooks.drop();
  await cord.maintainer.tick(question, "1K-10K");
  cord.clock.advance(CATCH_UP_INTERVAL_MS);
  await cord.said(issue, "**Answered by maintainer:** 1K-10K");
});

test("the timer finds a lost close, and repeats nothing that was heard", async () => {
  const { cord, issue } = await asking();
  await cord.maintainer.comment(issue, "/cord help");
  cord.github.webhooks.drop();
  await cord.maintainer.close(issue);
  cord.clock.advance(CATCH_UP_INTERVAL_MS);
  await cord.said(issue, "maintainer closed the issue.");
  await cord.idle();
  expect(cord.comments(issue, "show where things stand")).toHaveLength(1);
  expect(await cord.trees()).toHaveLength(1);
});

test("a label is still picked up after the first look at its repository could not be saved", async () => {
  const cord = await startCord(done);
  await cord.idle();
  cord.github.webhooks.drop();
  const issue = await cord.github
    .addRepo("acme/new")
    .as("admin")
    .openIssue({ title: "Go", labels: ["cord"] });
  const { records } = cord.runtime;
  const update = records.update.bind(records);
  records.update = (scope, key, ...rest) => {
    if (!key.startsWith("repository ")) return update(scope, key, ...rest);
    records.update = update;
    return Promise.reject(new Error("The disk is full."));
  };
  for (let looks = 0; looks < 2; looks++) {
    cord.clock.advance(CATCH_UP_INTERVAL_MS);
    await cord.idle();
  }
  await cord.said(issue, "All done.");
});

test("installing the app starts no tree for an old issue", async () => {
  const cord = await startCord(done);
  await cord.stop();
  const repo = cord.github.addRepo("other/app");
  await repo.as("admin").openIssue({ title: "Old", labels: ["cord"] });
  cord.clock.advance(60_000);
  repo.installation.createdAt = cord.clock.now();
  await cord.start();
  await cord.idle();
  expect(await cord.trees()).toEqual([]);
});

test("waiting trees cost no requests of their own", async () => {
  const { cord } = await asking();
  for (let count = 0; count < 5; count++) await cord.said(await cord.open(), "Cord is waiting for an answer");
  const pass = async () => {
    const before = cord.github.requests.length;
    cord.clock.advance(CATCH_UP_INTERVAL_MS);
    await cord.idle();
    return cord.github.requests.slice(before).map(({ operation, status }) => `${operation} ${status}`);
  };
  await pass();
  expect(await pass()).toEqual([
    "apps/list-installations 200",
    "apps/list-repos-accessible-to-installation 200",
    "issues/list-for-repo 304",
  ]);
});
