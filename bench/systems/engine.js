import { randomUUID } from "node:crypto";
import { createEngine, createLog, defaultSetup, readSettings } from "../../dist/library.js";

export const PERSON = { surface: "bench", id: "maintainer", name: "maintainer" };

/** Cord as built, with no surface, on a SQLite file. Only its limits differ from the defaults. */
export async function openCord({ url, apiKey, model, slots, database }, extraTools = []) {
  const settings = readSettings({
    DATABASE_URL: database,
    ANTHROPIC_API_KEY: apiKey,
    ANTHROPIC_BASE_URL: url,
    CORD_MODEL: model,
    CORD_CONCURRENCY: String(slots),
    CORD_MAX_NODES: "20000",
    CORD_BUDGET: "10000",
    CORD_MAX_BUDGET: "10000",
    CORD_DAILY_BUDGET: "100000",
  });
  const engine = await createEngine(settings, { lane: "server", log: createLog("warn"), extraTools });
  const { runtime, defaults } = engine;
  await runtime.open();
  return {
    ...engine,
    async start(goal) {
      const key = randomUUID();
      const setup = defaultSetup(defaults, { place: key, starter: PERSON, surfaces: {}, dailyScope: "bench" });
      return (await runtime.start({ goal, setup }, key)).tree;
    },
    /** Resolves with the first thing that `find` finds in the tree. */
    until: (tree, find) =>
      new Promise((resolve) => {
        const unwatch = runtime.watch(tree.id, (current) => {
          const found = find(current);
          if (!found) return;
          unwatch();
          resolve(found);
        });
      }),
  };
}
