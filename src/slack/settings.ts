import * as z from "zod";
import { type Env, parseEnv, SettingsError } from "../runtime/env.ts";

const TOKEN_RULE = "must be the app's Bot User OAuth Token, which starts with xoxb-. See docs/slack.md.";
const LINKS_RULE = "must pair channel ids with repositories, such as C0123=owner/repo,C0456=owner/other";
const LINK = /^([CG][A-Z\d]+)\s*=\s*([\w.-]+\/[\w.-]+)$/i;

const links = z.string().transform((text, context) => {
  const repositories = new Map<string, string>();
  for (const entry of text.split(/[,\n]/).filter((each) => each.trim())) {
    const [, id = "", repository] = LINK.exec(entry.trim()) ?? [];
    const channel = id.toUpperCase();
    if (!repository || !/\d/.test(id)) context.addIssue(LINKS_RULE);
    else if (repositories.has(channel)) context.addIssue(`names ${channel} twice. A channel has one repository.`);
    else repositories.set(channel, repository);
  }
  return repositories;
});

const schema = z.object({
  SLACK_BOT_TOKEN: z.string(TOKEN_RULE).refine((token) => !/^(?:xapp|xoxp)-/.test(token), TOKEN_RULE),
  SLACK_SIGNING_SECRET: z.string().optional(),
  SLACK_APP_TOKEN: z.string().optional(),
  SLACK_API_URL: z
    .url({ protocol: /^https?$/, error: "must be an http or https URL" })
    .default("https://slack.com/api/"),
  CORD_SLACK_CHANNELS: links.prefault(""),
});

export type SlackSettings = z.output<typeof schema>;

export function readSlackSettings(env: Env, hasGitHub: boolean): SlackSettings {
  const settings = parseEnv(schema, env);
  if (!settings.SLACK_APP_TOKEN && !settings.SLACK_SIGNING_SECRET) {
    throw new SettingsError(
      "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP. See docs/slack.md.",
    );
  }
  if (settings.CORD_SLACK_CHANNELS.size > 0 && !hasGitHub) {
    throw new SettingsError(
      "CORD_SLACK_CHANNELS needs GitHub. Set APP_ID, PRIVATE_KEY and WEBHOOK_SECRET, or unset it.",
    );
  }
  return settings;
}
