import { expect, onTestFinished, vi } from "vitest";
import type { Issue } from "../fakes/github/world.ts";
import type { Script } from "../fakes/script.ts";
import { type StackOptions, startStack } from "./stack.ts";

/** `startStack` for one test, which fails if GitHub or the model was sent anything that it would reject. */
export async function startCord(script: Script, options: StackOptions = {}) {
  const stack = await startStack(script, options);
  const { github, claude, repo } = stack;
  onTestFinished(async () => {
    await stack.close();
    expect(github.violations).toEqual([]);
    expect(claude.rejected).toEqual([]);
  });
  const comments = (issue: Issue, text: string | RegExp = "") =>
    issue.comments.filter(
      ({ author, body }) => author === github.bot && (typeof text === "string" ? body.includes(text) : text.test(body)),
    );
  const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

  return Object.assign(stack, {
    maintainer: repo.as("maintainer"),
    /** A maintainer opens a labelled issue. */
    open: (title = "Do the thing", body = "") => repo.as("maintainer").openIssue({ title, body, labels: ["cord"] }),
    /** The bot's comments that hold this text. */
    comments,
    /** Waits for the bot to have such a comment. */
    said: (issue: Issue, text: string | RegExp) => github.until(() => comments(issue, text)[0]),
    trees: () => stack.runtime.trees.list(),
    eventually,
    /** Waits until every event has been handled and GitHub has gone quiet, for checking that nothing happened. */
    async idle() {
      let [seen, calm] = [-1, 0];
      await eventually(async () => {
        await github.webhooks.settled();
        const { db } = stack.runtime.store;
        const unhandled = await db.selectFrom("events").select("id").where("payload", "is not", null).execute();
        const activity = github.requests.length + claude.requests.length;
        calm = unhandled.length === 0 && activity === seen ? calm + 1 : 0;
        seen = activity;
        expect(calm).toBeGreaterThan(8);
      });
    },
  });
}

export type Cord = Awaited<ReturnType<typeof startCord>>;
