import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { startClaude } from "../fakes/claude.ts";
import type { Script } from "../fakes/script.ts";
import { scratchFolder } from "../support/engine.ts";
import { cleanEnv, runCord, startCord } from "../support/process.ts";

type Files = Record<string, string | Buffer>;

/** A scratch folder, which is a checkout with one commit if `files` are given. */
export function project(files?: Files) {
  const cwd = scratchFolder();
  const identity = ["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com"];
  const gitBytes = (...args: string[]) =>
    execFileSync("git", [...identity, ...args], { cwd, env: cleanEnv(cwd), stdio: "pipe" });
  const git = (...args: string[]) =>
    gitBytes(...args)
      .toString()
      .trimEnd();
  const write = (more: Files) => {
    for (const [path, content] of Object.entries(more)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), content);
    }
  };
  if (files) {
    git("init", "-b", "main");
    write(files);
    git("add", ".");
    git("commit", "-m", "First");
  }
  return { cwd, git, gitBytes, write };
}

/** The real `cord` in a scratch folder, against the scripted model. */
export async function terminal(script: Script, files?: Files) {
  const claude = await startClaude(script);
  onTestFinished(() => claude.close());
  const place = project(files);
  const options = ({ env = {}, ...rest }: any) => ({
    cwd: place.cwd,
    env: { ANTHROPIC_API_KEY: claude.apiKey, ANTHROPIC_BASE_URL: claude.url, ...env },
    ...rest,
  });
  return {
    ...place,
    claude,
    run: (args: string[], more = {}) => runCord(args, options(more)),
    start: (args: string[], more = {}) => startCord(args, options(more)),
  };
}

export function succeeded<Ended extends { code: number; stderr: string }>(ended: Ended) {
  expect(ended.code, ended.stderr).toBe(0);
  return ended;
}
