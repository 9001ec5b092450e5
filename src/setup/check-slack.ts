import { LogLevel, webApi } from "@slack/bolt";
import type { Env } from "../runtime/env.ts";
import { configuredSurfaces } from "../server.ts";
import { readSlackSettings } from "../slack/settings.ts";
import { type Finding, failureOf, TIMEOUT_MS } from "./check.ts";
import { readSlackScopes } from "./manifests.ts";

function refused(setting: string, source: string): (error: unknown) => Finding {
  return (error) => {
    const { data, original, statusCode } = error as {
      data?: { error?: string };
      original?: unknown;
      statusCode?: number;
    };
    if (data?.error) {
      return {
        level: "FAIL",
        text: `Slack does not accept ${setting} (${data.error}).`,
        fix: `Copy it from ${source}.`,
      };
    }
    return {
      level: "FAIL",
      text: `Slack could not be asked about ${setting} (${failureOf({ status: statusCode, cause: original })}).`,
      fix: "Check SLACK_API_URL and this machine's network, or try again later.",
    };
  };
}

function compare(granted: string[] = []): Finding {
  const lacking = readSlackScopes().filter((scope) => !granted.includes(scope));
  if (lacking.length === 0) return { level: "ok", text: "The bot has the scopes in docs/slack-manifest.yml." };
  const fix = "Add them under OAuth & Permissions, then reinstall the app to the workspace.";
  return { level: "FAIL", text: `The bot lacks the scopes ${lacking.join(", ")}.`, fix };
}

export async function checkSlack(env: Env): Promise<Finding[]> {
  const { github, slack } = configuredSurfaces(env);
  if (!slack) return [{ level: "off", text: "Not set up." }];
  const { SLACK_BOT_TOKEN, SLACK_APP_TOKEN, SLACK_API_URL } = readSlackSettings(env, github);
  const clientFor = (token: string): webApi.WebClient =>
    new webApi.WebClient(token, {
      slackApiUrl: SLACK_API_URL,
      logLevel: LogLevel.ERROR,
      timeout: TIMEOUT_MS,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
    });

  const bot = await clientFor(SLACK_BOT_TOKEN)
    .auth.test()
    .then(
      ({ response_metadata }) => compare(response_metadata?.scopes),
      refused("SLACK_BOT_TOKEN", "OAuth & Permissions"),
    );
  if (!SLACK_APP_TOKEN) return [bot];
  // Asking for a socket's address takes no events from a running server. Only connecting to it would.
  const socket = await clientFor(SLACK_APP_TOKEN)
    .apps.connections.open()
    .then(
      (): Finding => ({ level: "ok", text: "SLACK_APP_TOKEN can open a socket." }),
      refused("SLACK_APP_TOKEN", "Basic Information, App-Level Tokens, with the scope connections:write"),
    );
  return [bot, socket];
}
