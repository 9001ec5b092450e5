import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { bundle } from "../../build.js";

const PROJECT = fileURLToPath(new URL("../..", import.meta.url));
const BUILDS = join(PROJECT, "node_modules", ".cache", "cord");
/** What the program reads from its own package. */
const SHIPPED = ["package.json", "app.yml", "docs/slack-manifest.yml"];
const KEEP_BUILDS_MS = 3_600_000;

/** Builds as `npm run build` does, once per state of the sources. */
async function compile() {
  const sources = (fs.readdirSync(join(PROJECT, "src"), { recursive: true }) as string[])
    .filter((path) => path.endsWith(".ts"))
    .map((path) => join(PROJECT, "src", path));
  const inputs = [...sources, ...[...SHIPPED, "build.js", "package-lock.json"].map((file) => join(PROJECT, file))];
  const stamps = inputs.map((path) => `${path} ${fs.statSync(path).mtimeMs}`);
  const folder = join(BUILDS, createHash("sha256").update(stamps.join()).digest("hex").slice(0, 16));
  const cli = join(folder, "dist", "cli.js");
  if (fs.existsSync(cli)) {
    fs.utimesSync(folder, new Date(), new Date());
    return cli;
  }

  fs.mkdirSync(BUILDS, { recursive: true });
  for (const old of fs.readdirSync(BUILDS).map((name) => join(BUILDS, name))) {
    const usedAt = fs.statSync(old, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - usedAt > KEEP_BUILDS_MS) fs.rmSync(old, { recursive: true, force: true });
  }
  const draft = fs.mkdtempSync(`${folder}-`);
  for (const file of SHIPPED) fs.cpSync(join(PROJECT, file), join(draft, file));
  await bundle(join(draft, "dist"));
  await fs.promises.rename(draft, folder).catch((error) => {
    const anotherWorkerWon = fs.existsSync(cli);
    if (!anotherWorkerWon) throw error;
  });
  return cli;
}

let compiled: Promise<string> | undefined;

/** The path of the built `cord`, to run with `process.execPath`. */
export const builtCli = () => (compiled ??= compile());

/** Nothing of this machine's environment but PATH, so that no real key or setting can reach the process. */
export const cleanEnv = (home: string, env: Record<string, string | undefined> = {}) =>
  ({ PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: "1", ...env }) as Record<string, string>;

interface Options {
  cwd: string;
  env?: Record<string, string | undefined>;
}

/** Starts the real `cord`, with stdin left open. It is killed when the test ends. */
export async function startCord(args: string[], { cwd, env }: Options) {
  const child = spawn(process.execPath, [await builtCli(), ...args], { cwd, env: cleanEnv(cwd, env) });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  // It may exit without reading.
  child.stdin.on("error", () => {});
  const exited = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });

  /** Resolves with the match once stderr or stdout holds it, and rejects if the process ends first. */
  const until = (pattern: RegExp) =>
    new Promise<RegExpExecArray>((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(output.stderr) ?? pattern.exec(output.stdout);
        if (match) resolve(match);
      };
      child.stdout.on("data", look);
      child.stderr.on("data", look);
      look();
      void exited.then(() => reject(new Error(`cord ended before it printed ${pattern}:\n${output.stderr}`)));
    });
  return { child, output, exited, until, type: (line: string) => void child.stdin.write(`${line}\n`) };
}

/** Runs `cord` to its end, with `input` as all of stdin. */
export async function runCord(args: string[], { input = "", ...options }: Options & { input?: string }) {
  const cord = await startCord(args, options);
  cord.child.stdin.end(input);
  return cord.exited;
}
