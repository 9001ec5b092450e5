import { createPrivateKey } from "node:crypto";
import { getPrivateKey } from "@probot/get-private-key";
import * as z from "zod";
import { type Env, parseEnv, SettingsError } from "../runtime/env.ts";

const url = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });

const REPOSITORY = /^[\w-]+\/[\w.-]+$/;

const readable = z.string().transform((text, context) => {
  const lists = new Map<string, string[]>();
  for (const entry of text.toLowerCase().split(/[,\n]/)) {
    if (!entry.trim()) continue;
    const [reader = "", ...others] = entry.split(/[=+]/).map((name) => name.trim());
    if (!/^[^=+]+=[^=]+$/.test(entry) || ![reader, ...others].every((name) => REPOSITORY.test(name))) {
      context.addIssue("must give each repository the others that it may read, such as acme/api=acme/docs+acme/web,…");
      break;
    }
    lists.set(reader, [...(lists.get(reader) ?? []), ...others]);
  }
  return lists;
});

const schema = z.object({
  APP_ID: z
    .string("is not set. Copy the App ID from the GitHub App's settings page.")
    .regex(/^[1-9]\d*$/, "must be a number: the App ID on the GitHub App's settings page."),
  PRIVATE_KEY: z.string().optional(),
  PRIVATE_KEY_PATH: z.string().optional(),
  WEBHOOK_SECRET: z.string(
    "is not set. Choose a long random secret, and set it here and in the GitHub App's settings.",
  ),
  WEBHOOK_PROXY_URL: url.optional(),
  GITHUB_API_URL: url.optional(),
  GHE_HOST: z
    .string()
    .regex(/^[\w.-]+(:\d+)?$/, "must be a host name alone, such as github.example.com")
    .optional(),
  GHE_PROTOCOL: z.enum(["https", "http"], "must be https or http").default("https"),
  CORD_READABLE_REPOSITORIES: readable.prefault(""),
});

export interface GitHubSettings {
  appId: number;
  privateKey: string;
  secret: string;
  baseUrl: string;
  proxyUrl?: string;
  /** The other repositories that each one's trees may read, all in lower case. */
  readable: Map<string, string[]>;
}

/** What can be read before the app exists. */
export function readGitHubAddresses(env: Env): Pick<GitHubSettings, "baseUrl" | "proxyUrl"> {
  const addresses = schema.pick({ WEBHOOK_PROXY_URL: true, GITHUB_API_URL: true, GHE_HOST: true, GHE_PROTOCOL: true });
  const values = parseEnv(addresses, env);
  const host = values.GHE_HOST ? `${values.GHE_PROTOCOL}://${values.GHE_HOST}/api/v3` : "https://api.github.com";
  return { baseUrl: (values.GITHUB_API_URL ?? host).replace(/\/$/, ""), proxyUrl: values.WEBHOOK_PROXY_URL };
}

export function readGitHubSettings(env: Env): GitHubSettings {
  const values = parseEnv(schema, env);
  return {
    ...readGitHubAddresses(env),
    appId: Number(values.APP_ID),
    privateKey: readKey(values),
    secret: values.WEBHOOK_SECRET,
    readable: values.CORD_READABLE_REPOSITORIES,
  };
}

function readKey({ PRIVATE_KEY, PRIVATE_KEY_PATH }: z.infer<typeof schema>): string {
  const source = "Generate a .pem file on the GitHub App's settings page";
  if (!PRIVATE_KEY && !PRIVATE_KEY_PATH) {
    throw new SettingsError(
      `PRIVATE_KEY is not set. ${source}, and set its contents, or its path as PRIVATE_KEY_PATH.`,
    );
  }
  try {
    const key = createPrivateKey(getPrivateKey({ env: { PRIVATE_KEY, PRIVATE_KEY_PATH } }) ?? "");
    return key.export({ type: "pkcs8", format: "pem" }).toString();
  } catch {
    throw new SettingsError(
      PRIVATE_KEY
        ? `PRIVATE_KEY is not a private key. ${source}, and set all of its contents.`
        : `PRIVATE_KEY_PATH does not lead to a readable private key. ${source}, and set its path.`,
    );
  }
}
