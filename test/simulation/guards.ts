// Breaks one guard at a time in a copy of the project, and requires a demonstration to notice.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const PROJECT = fileURLToPath(new URL("../..", import.meta.url));
const simulation = (seeds = "1-1000") => ["--import", "tsx", "test/simulation/main.ts", seeds, "--bail"];
const KILLING = ["node_modules/vitest/vitest.mjs", "run", "test/crash/kill", "-t", "kill -9"];

const SEARCH = ["runtime/mirror.ts", "(await post.find?.(before.firstTriedAt)) ?? []", "[]"] as const;
const GUARDS: [name: string, file: string, from: string, to: string, command: string[]][] = [
  ["an unsure write is looked for", ...SEARCH, simulation()],
  ["it is looked for again later", "runtime/mirror.ts", "before.unsure ? now + RECHECK_MS : ", "", simulation()],
  [
    "an event is saved before it is acknowledged",
    "slack/slack.ts",
    'await runtime.receive("slack", event)',
    'runtime.receive("slack", event).catch(() => {})',
    simulation(),
  ],
  ["missed webhooks are caught up on", "github/catch-up.ts", "if (!latest) return;", "return;", simulation()],
  ["a call that died is charged", "agent/turn.ts", "callId: id }", "callId: id, costMicros: 0 }", simulation()],
  [
    "a node goes on from its saved turns",
    "agent/turn.ts",
    "await this.transcript.messages(this.node)",
    "(await this.transcript.messages(this.node)).slice(0, 1)",
    simulation(),
  ],
  [
    "creations keep to the allowance",
    "github/client.ts",
    "if (shortage) throw",
    "if (false) throw",
    simulation("200-201"),
  ],
  ["an unsure write is looked for, under kill -9", ...SEARCH, KILLING],
];

for (const [name, file, from, to, command] of GUARDS.filter(([name]) => name.includes(process.argv[2] ?? ""))) {
  const copy = mkdtempSync(join(tmpdir(), "cord-guard-"));
  for (const path of [
    "src",
    "test",
    "docs",
    "app.yml",
    "build.js",
    "package.json",
    "package-lock.json",
    "vitest.config.ts",
  ]) {
    cpSync(join(PROJECT, path), join(copy, path), { recursive: true });
  }
  symlinkSync(join(PROJECT, "node_modules"), join(copy, "node_modules"));
  const source = readFileSync(join(copy, "src", file), "utf8");
  if (!source.includes(from)) throw new Error(`src/${file} no longer holds: ${from}`);
  writeFileSync(join(copy, "src", file), source.replace(from, to));

  const env = { PATH: process.env.PATH, NO_COLOR: "1" };
  const { stdout, stderr } = spawnSync(process.execPath, command, { cwd: copy, env, encoding: "utf8" });
  const [finding] = /^(?:Seed \d+|AssertionError): .*/m.exec(stdout + stderr) ?? [];
  console.log(`Broken: ${name}\n  ${finding ?? `NOTHING NOTICED\n${stderr}`}`);
  if (!finding) process.exitCode = 1;
  rmSync(copy, { recursive: true });
}
