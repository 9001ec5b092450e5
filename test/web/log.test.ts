import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createLog, secretsIn } from "../../src/log.ts";
import { readSettings } from "../../src/settings.ts";
import { scratchFolder } from "../support/engine.ts";

test("secrets leave no trace in a line, wherever they were put, and the line stays JSON", () => {
  const env = {
    WEBHOOK_SECRET: 'hush "quoted" \\ hush',
    CORD_UI_TOKEN: " hush/hush+hush ",
    PRIVATE_KEY_PATH: "keys/app.pem",
  };
  const lines: string[] = [];
  const log = createLog("info", secretsIn(env), { write: (line) => void lines.push(line) });
  const error = Object.assign(new Error("Could not get https://example.com/file?signature=hush"), { key: "hush" });

  log.child({ tree: "abc" }).error(
    {
      err: error,
      deep: { values: [env.WEBHOOK_SECRET, encodeURIComponent("hush/hush+hush"), "ghs_hushhushhush"] },
      key: "-----BEGIN RSA PRIVATE KEY-----\nhush\nhush\n-----END RSA PRIVATE KEY-----",
      database: "postgres://cord:hu@sh@localhost:5432/cord",
      header: "Bearer hush.hush.hush",
    },
    "hush/hush+hush and keys/app.pem",
  );

  expect(lines.join()).not.toContain("hush");
  expect(JSON.parse(lines[0]!)).toMatchObject({
    tree: "abc",
    msg: "[secret] and keys/app.pem",
    database: "postgres://cord:[secret]@localhost:5432/cord",
  });
});

test("keys in the file that CORD_CONFIG names are hidden, whatever they look like", () => {
  const env = { ANTHROPIC_API_KEY: "unused", CORD_CONFIG: join(scratchFolder(), "config.json") };
  const providers = { hosted: { baseUrl: "http://127.0.0.1/v1", apiKey: "hush-provider" } };
  const tracker = { command: "tracker", env: { LOGIN: "hush-tracker" }, repositories: [], tools: [] };
  writeFileSync(env.CORD_CONFIG, JSON.stringify({ providers, mcpServers: { tracker } }));
  const lines: string[] = [];
  const log = createLog("info", secretsIn(env, readSettings(env)), { write: (line) => void lines.push(line) });

  log.error("hosted refused hush-provider, and tracker hush-tracker");

  expect(JSON.parse(lines[0]!).msg).toBe("hosted refused [secret], and tracker [secret]");
});
