import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { openStore } from "../database.ts";
import { createLog, secretsIn } from "../log.ts";
import { systemClock } from "../runtime/clock.ts";
import { SettingsError } from "../runtime/env.ts";
import { LocalDispatcher } from "../runtime/local-dispatcher.ts";
import { Runtime } from "../runtime/runtime.ts";
import { isPostgres, readStorageSettings } from "../settings.ts";
import { oneLine, printable, printableJson, renderTree, treeJson } from "../terminal/render.ts";
import type { Tree } from "../tree/tree.ts";
import { formatDollars, formatTime, titleOf } from "../tree/view.ts";
import { loopbackOnly, serveInspector } from "../web/inspector.ts";
import { BASE } from "../web/parts.ts";

const NO_TREES = "There are no trees yet. Start one with cord run.";

/** The runtime is never opened, so it takes no lane and runs no job. */
export async function withDatabase(use: (runtime: Runtime) => Promise<void>): Promise<void> {
  const { databaseUrl, logLevel = "warn" } = readStorageSettings(process.env);
  if (!isPostgres(databaseUrl) && !existsSync(databaseUrl)) {
    throw new SettingsError(`There is no database at ${databaseUrl}. Run this where Cord runs, or set DATABASE_URL.`);
  }
  const store = await openStore(databaseUrl);
  const log = createLog(logLevel, secretsIn(process.env));
  const idle = new LocalDispatcher(store.db, "", systemClock, log);
  await use(new Runtime(store, idle, systemClock, log)).finally(() => store.db.destroy());
}

export function list({ json }: { json?: boolean }): Promise<void> {
  return withDatabase(async (runtime) => {
    const trees = (await runtime.trees.list()).map(({ id, state, place, header, root }) => {
      const { createdAt, nodeCount, spentMicros } = header;
      return { id, state, place, title: titleOf(root), createdAt, nodeCount, spentMicros };
    });
    const lines = trees.map(({ id, state, createdAt, spentMicros, title }) =>
      [id, state.padEnd(9), formatTime(createdAt), formatDollars(spentMicros).padStart(7), oneLine(title, 60)].join(
        "  ",
      ),
    );
    console.log(json ? printableJson(trees) : lines.join("\n") || NO_TREES);
  });
}

async function findTree(runtime: Runtime, typed: string = ""): Promise<Tree> {
  const start = typed.trim().toLowerCase();
  const ids = (await runtime.trees.list(start ? {} : { limit: 1 })).map(({ id }) => id);
  const [id, ...others] = ids.filter((id) => id.startsWith(start));
  if (others.length > 0) {
    throw new SettingsError(`${others.length + 1} trees have ids that begin with ${start}. Give more of the id.`);
  }
  const tree = id && (await runtime.tree(id));
  if (tree) return tree;
  throw new SettingsError(start ? `No tree's id begins with ${oneLine(start)}. cord list shows them all.` : NO_TREES);
}

export function show(typed: string | undefined, { json }: { json?: boolean }): Promise<void> {
  return withDatabase(async (runtime) => {
    const tree = await findTree(runtime, typed);
    const answer = tree.root.result === undefined ? "" : `\n\n${printable(tree.root.result)}`;
    console.log(json ? printableJson(treeJson(tree)) : `Tree ${tree.id}\n${renderTree(tree)}${answer}`);
  });
}

export async function ui({ port = "0" }: { port?: string }): Promise<void> {
  if (!/^\d+$/.test(port) || Number(port) > 65_535) throw new SettingsError("--port must be a number from 0 to 65535.");
  await withDatabase(async (runtime) => {
    const http = createServer(async (request, response) => {
      try {
        if (await serveInspector(runtime, loopbackOnly, request, response)) return;
        response.writeHead(302, { location: BASE }).end();
      } catch (error) {
        runtime.log.error({ err: error }, "A request failed");
        response.writeHead(500).end();
      }
    });
    await once(http.listen(Number(port), "127.0.0.1"), "listening").catch((error: Error) => {
      throw new SettingsError(`Cord cannot listen on port ${port}. Choose another --port. (${error.message})`);
    });
    const stopped = Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
    console.log(
      `The inspector is at http://127.0.0.1:${(http.address() as AddressInfo).port}${BASE} (Ctrl-C stops it)`,
    );
    await stopped;
    http.close().closeAllConnections();
  });
}
