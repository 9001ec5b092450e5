// The real server between a fake Slack, a scripted model and, if asked for, a fake GitHub. It needs no test runner.
import { type Clock, systemClock } from "../../src/runtime/clock.ts";
import type { Script } from "../fakes/script.ts";
import { startSlack } from "../fakes/slack/slack.ts";
import { type StackOptions, startStack } from "./stack.ts";

export interface SlackStackOptions extends StackOptions {
  transport?: "http" | "socket";
  /** Sets up GitHub too, and links `#api` to `acme/api`. */
  withGitHub?: boolean;
  slack?: Omit<Parameters<typeof startSlack>[0], "transport" | "clock">;
}

const NO_GITHUB = { APP_ID: undefined, PRIVATE_KEY: undefined, WEBHOOK_SECRET: undefined };

export async function startSlackStack(script: Script, options: SlackStackOptions = {}) {
  const { transport = "http", withGitHub = false, slack: slackOptions, env, ...stackOptions } = options;
  // Slack has to be listening before the stack, whose clock it then shares.
  let shared: Clock = options.clock ?? systemClock;
  const clock: Clock = { now: () => shared.now(), after: (ms, run) => shared.after(ms, run) };
  const slack = await startSlack({ transport, clock, ...slackOptions });
  const channels = { general: slack.channel("general"), api: slack.channel("api") };
  const links = withGitHub ? { CORD_SLACK_CHANNELS: `${channels.api.id}=acme/api` } : NO_GITHUB;
  const stack = await startStack(script, { ...stackOptions, env: { ...slack.env, ...links, ...env } }).catch(
    async (error) => {
      await slack.close();
      throw error;
    },
  );
  shared = stack.clock;

  async function connect() {
    if (transport === "http") slack.deliverTo(`${stack.server.url}/slack/events`);
    else await slack.until(() => slack.connections() > 0);
  }
  await connect();
  const { start, stop, close } = stack;
  return Object.assign(stack, channels, {
    slack,
    member: slack.person("member"),
    async start(changes: StackOptions["env"] = {}) {
      await start(changes);
      await connect();
    },
    async stop(graceMs = 0) {
      slack.deliverTo(undefined);
      await stop(graceMs);
      await slack.until(() => slack.connections() === 0);
    },
    async close() {
      await close();
      await slack.close();
    },
  });
}
