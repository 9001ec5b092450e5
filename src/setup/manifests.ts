import { readFileSync } from "node:fs";
import { parse } from "yaml";
import * as z from "zod";

const appSchema = z.looseObject({
  default_permissions: z.record(z.string(), z.string()),
  default_events: z.array(z.string()),
});
const slackSchema = z.object({ oauth_config: z.object({ scopes: z.object({ bot: z.array(z.string()) }) }) });

export type AppManifest = z.infer<typeof appSchema>;

function readShipped(path: string): unknown {
  return parse(readFileSync(new URL(`../../${path}`, import.meta.url), "utf8"));
}

export function readAppManifest(): AppManifest {
  return appSchema.parse(readShipped("app.yml"));
}

export function readSlackScopes(): string[] {
  return slackSchema.parse(readShipped("docs/slack-manifest.yml")).oauth_config.scopes.bot;
}
