import { expect, onTestFinished, vi } from "vitest";
import { ask, byNode, complete, type Script } from "../fakes/script.ts";
import type { Channel, Message } from "../fakes/slack/workspace.ts";
import { type SlackStackOptions, startSlackStack } from "../support/slack.ts";

export const MINUTE_MS = 60_000;

export const SETUPS = (["http", "socket"] as const).flatMap((transport) =>
  [false, true].map((withGitHub) => ({ transport, withGitHub })),
);

/** Asks one question, and then repeats the answer. */
export function asking(question: object = {}) {
  return byNode({
    root: [
      [ask({ name: "colour", question: "Which colour?", options: ["Red", "Blue"], ...question }), complete("Asked.")],
      ({ input }) => complete(`Chose ${input.match(/^Answer: (.+)$/m)?.[1] ?? input}`),
    ],
  });
}

/** The test fails if Slack, GitHub or the model was sent anything that it would reject. */
export async function startCord(script: Script, options: SlackStackOptions = {}) {
  const stack = await startSlackStack(script, { ...options, slack: { rateLimits: false, ...options.slack } });
  const { slack, claude, github } = stack;
  onTestFinished(async () => {
    await stack.close();
    expect([...slack.violations, ...github.violations, ...claude.rejected]).toEqual([]);
  });
  const said = (place: Channel | Message, text: string | RegExp) => slack.until(() => slack.find(place, text), 8000);

  /** Waits until nothing more is happening, for checking what did not happen. */
  async function idle() {
    let [seen, calm] = [-1, 0];
    await vi.waitFor(
      () => {
        const activity = slack.calls.length + claude.requests.length + github.requests.length;
        calm = activity === seen ? calm + 1 : 0;
        seen = activity;
        expect(calm).toBeGreaterThan(12);
      },
      { timeout: 10_000, interval: 15 },
    );
  }

  return Object.assign(stack, {
    said,
    idle,
    trees: () => stack.runtime.trees.list(),
    posts: (channel: Channel, text: string) =>
      channel.messages.filter((each) => each.author === slack.bot && slack.render(each).includes(text)),
    async skip(ms: number) {
      await idle();
      stack.clock.advance(ms);
      await idle();
    },
    /** Starts a tree of `asking`, and waits for its question. */
    async asked(channel = stack.general) {
      await stack.member.command(channel, "/cord Paint the shed");
      const question = await said(channel, "Question for");
      return { question, status: await said(channel, "Waiting for an answer") };
    },
  });
}
