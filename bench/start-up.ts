import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { startClaude } from "../test/fakes/claude.ts";
import { EXAMPLE_GOAL, gate } from "../test/fakes/script.ts";
import { type Figure, inTurn, type Options } from "./figures.ts";
import { inRepository, inScratchFolder, request, withProcess } from "./processes.ts";
import { SYSTEMS } from "./scripts.ts";
import { MODEL } from "./trial.ts";

const PEERS = {
  agents: { title: SYSTEMS.agents.title, file: `bench/systems/${SYSTEMS.agents.file}` },
  bare: { title: SYSTEMS.bare.title, file: `bench/systems/${SYSTEMS.bare.file}` },
  bundled: { title: `${SYSTEMS.bare.title}, bundled`, file: "bench/dist/bundled.js" },
};
type Peer = keyof typeof PEERS;

/** Cord's build is a bundle, so the quickest peer is also measured as one. */
function bundlePeer(): Promise<unknown> {
  return build({
    entryPoints: [inRepository(PEERS.bare.file)],
    outfile: inRepository(PEERS.bundled.file),
    bundle: true,
    format: "esm",
    platform: "node",
    minifyWhitespace: true,
    external: ["better-sqlite3"],
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  });
}

function makeCheckout(cwd: string): void {
  const git = (...args: string[]) => execFileSync("git", args, { cwd, env: { PATH: process.env.PATH }, stdio: "pipe" });
  writeFileSync(join(cwd, "README.md"), "# API\n");
  git("init");
  git("add", ".");
  git("-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com", "commit", "-m", "Start");
}

/** From starting the process to its first request reaching the model. Each creates its database on the way. */
async function untilFirstCall(system: "cord" | Peer, cwd: string): Promise<{ ms: number }> {
  const call = gate();
  const { url, apiKey, requests, close } = await startClaude(call.holdStart([]), { bare: true });
  makeCheckout(cwd);
  const env = { ANTHROPIC_API_KEY: apiKey, ANTHROPIC_BASE_URL: url };
  const startedAt = performance.now();
  if (system === "cord") {
    await withProcess({ file: "dist/cli.js", args: ["run", EXAMPLE_GOAL], cwd, env, quiet: true }, () => call.reached);
  } else {
    await withProcess({ file: PEERS[system].file, cwd }, async (child) => {
      await request(child, "open", { url, apiKey, model: MODEL, slots: 16, database: "state.db" });
      child.send({ type: "run", goal: EXAMPLE_GOAL, trees: 1 });
      await call.reached;
    });
  }
  await close();
  return { ms: requests[0]!.startedAt - startedAt };
}

export async function startUp({ rounds }: Options): Promise<Figure[]> {
  const title = "cord run, start to first call";
  const peers = Object.keys(PEERS) as Peer[];
  await bundlePeer();
  const results = await inTurn(title, 2 * rounds, ["cord", ...peers], (system) =>
    inScratchFolder((cwd) => untilFirstCall(system, cwd)),
  );
  return peers.map((peer) => ({
    title,
    unit: "ms",
    cord: results.cord.ms,
    against: { title: PEERS[peer].title, value: results[peer].ms },
    target: peer === "bundled" ? undefined : ["under", 1],
  }));
}
