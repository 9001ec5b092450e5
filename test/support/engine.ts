import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { createEngine } from "../../src/engine.ts";
import { createLog } from "../../src/log.ts";
import { defaultSetup } from "../../src/runtime/defaults.ts";
import { readSettings } from "../../src/settings.ts";
import { describeTree } from "../../src/tree/context.ts";
import { isFinished, type Tree } from "../../src/tree/tree.ts";
import { openQuestions } from "../../src/tree/view.ts";
import { startClaude } from "../fakes/claude.ts";
import type { Script } from "../fakes/script.ts";
import { testDatabaseUrl } from "./database.ts";

export const PERSON = { surface: "test", id: "maintainer", name: "maintainer" };

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "cord-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The engine with no surface, on a real database, against the scripted model. */
export async function startEngine(
  script: Script,
  { env = {}, claude: claudeOptions = {}, surfaces = [], ...options }: any = {},
) {
  const folder = scratchFolder();
  const claude = await startClaude(script, claudeOptions);
  const databaseUrl = await testDatabaseUrl(folder);
  const open = async (changes = {}) => {
    const settings = readSettings({
      DATABASE_URL: databaseUrl,
      ANTHROPIC_API_KEY: claude.apiKey,
      ANTHROPIC_BASE_URL: claude.url,
      ...env,
      ...changes,
    });
    const engine = await createEngine(
      { ...settings, dataFolder: folder },
      { lane: "server", log: createLog("silent"), ...options },
    );
    for (const surface of surfaces) engine.runtime.attach(surface);
    await engine.runtime.open();
    return engine;
  };
  const cord = {
    claude,
    engine: await open(),
    async restart(changes = {}) {
      await cord.engine.close(0);
      cord.engine = await open(changes);
    },
    async start(goal: string, { setup = {}, ...request }: any = {}) {
      const base = defaultSetup(cord.engine.defaults, {
        place: "test",
        starter: PERSON,
        surfaces: {},
        dailyScope: "test",
      });
      const outcome = await cord.engine.runtime.start({ goal, setup: { ...base, ...setup }, ...request }, randomUUID());
      if (outcome.status !== "done") throw new Error(JSON.stringify(outcome));
      return handle(outcome.tree.id);
    },
  };
  const handle = (id: string) => {
    const tree = async () => (await cord.engine.runtime.tree(id))!;
    const until = (condition: (tree: Tree) => unknown, timeoutMs = 30_000) =>
      new Promise<Tree>((resolve, reject) => {
        const timer = setTimeout(
          async () => reject(new Error(`Gave up waiting:\n${describeTree(await tree())}`)),
          timeoutMs,
        );
        const look = (current: Tree) => {
          if (!condition(current)) return;
          clearTimeout(timer);
          unwatch();
          resolve(current);
        };
        const unwatch = cord.engine.runtime.watch(id, look);
        tree().then(look, reject);
      });
    const send = async ({ node = "root", ...command }: any) =>
      cord.engine.runtime.submit(id, { by: PERSON, ...command, node: (await tree()).named(node)!.id });
    const question = async () => openQuestions(await until((current) => openQuestions(current).length))[0]!;
    return {
      id,
      tree,
      until,
      /** A person's command, with the node given by name. */
      send,
      question,
      answer: async (text: string) => send({ type: "answer", node: (await question()).name, text }),
      finished: () => until((current) => isFinished(current.root) && current.header.reservedMicros === 0),
    };
  };
  onTestFinished(async () => {
    await cord.engine.close(0);
    await claude.close();
    if (!options.allowRejected) expect(claude.rejected).toEqual([]);
  });
  return cord;
}
