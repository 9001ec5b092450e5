import { createHook } from "node:async_hooks";
import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { openQuestions, Workspaces } from "../../dist/library.js";
import { openCord } from "./engine.js";
import { answerRequests } from "./harness.js";

let cord;
let workspaces;

answerRequests({
  async open(settings) {
    cord = await openCord(settings);
    workspaces = new Workspaces({ cacheDir: resolve("repositories"), blobs: cord.runtime.blobs });
  },

  async leaveWaiting({ trees }) {
    const untilAsked = async () => cord.until(await cord.start("Ask first."), (tree) => openQuestions(tree)[0]);
    for (let count = 0; count < trees; count += 100) await Promise.all(Array.from({ length: 100 }, untilAsked));
  },

  countWaiting: async () => ({ trees: (await cord.runtime.trees.list({ unfinished: true })).length }),

  memory() {
    globalThis.gc();
    const { heapUsed, external, rss } = process.memoryUsage();
    return { heldMb: (heapUsed + external) / 2 ** 20, residentMb: rss / 2 ** 20 };
  },

  /** Counts every callback that runs, other than the one that ends the count. */
  async idle({ ms }) {
    let wakeUps = -1;
    const hook = createHook({ before: () => void wakeUps++ });
    await new Promise((done) => {
      setTimeout(() => done(hook.disable()), ms);
      setImmediate(() => hook.enable());
    });
    return { wakeUps };
  },

  async search({ archive, pattern }) {
    const workspace = workspaces.of({ key: "large", archive: async () => createReadStream(archive) });
    const startedAt = performance.now();
    const found = await workspace.search(undefined, { pattern });
    return { found, ms: performance.now() - startedAt };
  },
});
