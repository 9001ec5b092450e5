import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { RECHECK_MS } from "../../src/runtime/mirror.ts";
import type { Issue } from "../fakes/github/world.ts";
import { ask, byNode, complete, gate, say, spawn } from "../fakes/script.ts";
import { eventually, startFakes } from "./support.ts";

const KILLS = Number(process.env.CORD_TEST_KILLS ?? 16);
const TREES = Math.ceil(KILLS / 2);

const plan = byNode({
  root: [
    [
      spawn({ name: "survey", goal: "Survey", prompt: "Go." }),
      ask({ name: "colour", question: "Which colour?", options: ["Red", "Blue"] }),
      spawn({ name: "paint", goal: "Paint", prompt: "Go.", blocked_by: ["survey", "colour"] }),
      complete("Planned."),
    ],
    ({ prompt }) => complete(`The door is ${/Answer: (\w+)/.exec(prompt)?.[1]}.`),
  ],
  "*": complete("Done."),
});

test(`${TREES} trees outlive ${KILLS} kill -9s, with none lost, doubled or stuck`, {
  timeout: 200_000 + KILLS * 10_000,
}, async () => {
  let onEffect = () => {};
  /** The newest call made for each turn. */
  const lastCalls = new Map<string, string>();
  let calls = 0;
  const cord = await startFakes(
    async (turn) => {
      const mark = `This is call ${++calls}.`;
      lastCalls.set(`${/Door \d+/.exec(turn.prompt)} ${turn.node} ${turn.index}`, mark);
      onEffect();
      return [say(mark), await plan(turn)];
    },
    // A call that a kill cuts short is charged as reserved.
    { env: { CORD_BUDGET: "50", CORD_DAILY_BUDGET: "5000" } },
  );
  const { github } = cord;
  github.faults.push(({ isWrite }) => void (isWrite && onEffect()));
  const repos = [1, 2, 3, 4, 5].map((owner) => github.addRepo(`owner${owner}/api`));
  const issues: Issue[] = [];
  const answered = new Set<Issue>();
  function answerOnce() {
    for (const issue of issues.filter((each) => !answered.has(each) && cord.comments(each, "a question for you")[0])) {
      answered.add(issue);
      void repos
        .find(({ id }) => id === issue.repo.id)!
        .as("maintainer")
        .comment(issue, "Blue");
    }
  }
  function openNext() {
    const repo = repos[issues.length % repos.length]!;
    void repo.as("maintainer").openIssue({ title: `Door ${issues.length}`, labels: ["cord"] });
    issues.push(repo.issues.at(-1)!);
  }

  for (let kill = 0; kill < KILLS; kill++) {
    const duringStartUp = kill % 10 === 9;
    const server = await (duringStartUp ? cord.launch() : cord.serve());
    // Most kills land on a write to GitHub or a model call, or in the moments after one.
    let effectsLeft = randomInt(1, 14);
    const struck = new Promise<void>((resolve) => {
      onEffect = () => void (--effectsLeft === 0 && resolve());
    });
    if (kill % 2 === 0) openNext();
    answerOnce();
    await Promise.race([struck, sleep(randomInt(1, duringStartUp ? 1500 : 1000))]);
    if (kill % 3 > 0) await sleep(randomInt(20));
    server.child.kill("SIGKILL");
    expect((await server.exited).signal).toBe("SIGKILL");
    github.webhooks.sender = undefined;
    answerOnce();
  }

  // The last server runs here, where the waits after an unsure write can be skipped.
  await cord.start();
  const shown = (issue: Issue) => ({
    comments: cord
      .comments(issue)
      .map(({ body }) => /has finished|Answered by|The door is \w+/.exec(body)?.[0])
      .sort(),
    tasks: issue.children.map(({ stateReason }) => stateReason),
  });
  const expected = { comments: ["Answered by", "The door is Blue", "has finished"], tasks: ["completed", "completed"] };
  const allAreTrue = () => expect(issues.map(shown)).toEqual(Array(TREES).fill(expected));
  await eventually(async () => {
    await cord.idle();
    answerOnce();
    cord.clock.advance(60_000);
    allAreTrue();
  });
  cord.clock.advance(RECHECK_MS);
  await cord.idle();
  allAreTrue();

  const trees = await cord.trees();
  expect(trees.map(({ state, header }) => [state, header.nodeCount, header.reservedMicros])).toEqual(
    Array(TREES).fill(["complete", 4, 0]),
  );
  // Had a turn been asked for again once saved, its newest call would not be the only one saved.
  const entries = await cord.runtime.store.db.selectFrom("entries").select("entry").execute();
  const saved = entries.flatMap(({ entry }) =>
    entry.includes('"kind":"reply"') ? /This is call \d+\./.exec(entry)![0] : [],
  );
  expect(saved.sort()).toEqual([...lastCalls.values()].sort());
  expect(saved).toHaveLength(4 * TREES);
  const countedMicros = trees.reduce((total, { header }) => total + header.spentMicros, 0);
  expect(countedMicros).toBeGreaterThanOrEqual(cord.claude.spentMicros);
  expect(github.limitsHit).toEqual([]);
});

test("SIGTERM lets a call in flight finish, and the next server does not pay for it again", async () => {
  const thinking = gate();
  const cord = await startFakes(thinking.hold(complete("Forty-two.")));
  const server = await cord.serve();
  const issue = await cord.open();
  await thinking.reached;

  server.child.kill("SIGTERM");
  await server.until(/Stopping/);
  thinking.open();
  expect((await server.exited).code).toBe(0);

  await cord.start();
  await cord.said(issue, "Forty-two.");
  expect(cord.claude.requests.map(({ aborted }) => aborted)).toEqual([false]);
  expect((await cord.trees())[0]!.header.spentMicros).toBe(Math.ceil(cord.claude.spentMicros));
});
