import { expect, test } from "vitest";
import { mentions } from "../fakes/github/text.ts";
import { byNode, complete, EXAMPLE_GOAL, exampleTree, spawn } from "../fakes/script.ts";
import { startCord } from "../support/server.ts";

test("the example tree runs from a label to its answer", async () => {
  const cord = await startCord(exampleTree);
  const issue = await cord.open(EXAMPLE_GOAL);

  const question = await cord.said(issue, "a question for you");
  await cord.said(issue, "Cord is waiting for an answer");
  expect(mentions(question.body)).toEqual(["maintainer"]);
  await cord.maintainer.comment(issue, "2");

  await cord.said(issue, "At 1K-10K concurrent users");
  await cord.said(issue, "Cord has finished");
  await cord.idle();
  expect(cord.claude.requests).toHaveLength(6);
  expect(issue.state).toBe("open");
  expect(cord.comments(issue)).toHaveLength(3);
  expect(question.body).toContain("**Answered by maintainer:** 1K-10K");
  expect(
    issue.children.map(({ title, stateReason, labels, blockedBy }) => [
      title,
      stateReason,
      labels,
      blockedBy.map(({ number }) => number),
    ]),
  ).toEqual([
    ["Audit current REST API surface", "completed", ["cord:task"], []],
    ["Research GraphQL trade-offs for our stack", "completed", ["cord:task"], []],
    ["Comparative analysis", "completed", ["cord:task"], [3]],
    ["Write migration recommendation", "completed", ["cord:task"], [4]],
  ]);
  expect(issue.children[0]!.body).toContain("47 endpoints");
});

test("a three-level tree nests its sub-issues", async () => {
  const delegate = (name: string) => [
    [spawn({ name, goal: `Be the ${name}`, prompt: "Go." }), complete("Planned")],
    complete(`Above ${name}`),
  ];
  const cord = await startCord(byNode({ root: delegate("child"), child: delegate("leaf"), leaf: complete("Green") }));
  const issue = await cord.open();

  await cord.said(issue, "Above child");
  await cord.said(issue, /^ {4}- \[x\] Be the leaf · `leaf` \[#3\]/m);
  expect(issue.children[0]!.children[0]).toMatchObject({ state: "closed", body: expect.stringContaining("Green") });
});
