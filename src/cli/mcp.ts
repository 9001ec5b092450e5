import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Logger } from "pino";
import { protocolTools } from "../agent/protocol-tools.ts";
import { openStore } from "../database.ts";
import { createEngine, type Engine } from "../engine.ts";
import { createLog, secretsIn } from "../log.ts";
import { Root } from "../mcp/root.ts";
import { createMcpServer, type Host } from "../mcp/server.ts";
import { defaultSetup } from "../runtime/defaults.ts";
import { treeIdFor } from "../runtime/runtime.ts";
import { localEnv, readSettings, type Settings } from "../settings.ts";
import { Trees } from "../store/trees.ts";
import { checkoutSurface, pinCheckout, unpinCheckout } from "../terminal/checkout.ts";
import { Refusal } from "../tree/draft.ts";
import { isFinished } from "../tree/tree.ts";

/** Clients kill a server that takes more than a moment to leave. */
const SHUTDOWN_GRACE_MS = 1_000;
const USER = { surface: "terminal", id: "user", name: "your user" };

/** Runs one tree at a time over the checkout in `folder`, each in a lane of its own. */
export class CheckoutHost implements Host {
  private current?: { engine: Engine; treeId: string };

  constructor(
    private readonly settings: Settings,
    private readonly folder: string,
    private readonly log: Logger,
  ) {}

  start(goal: string): Promise<Root> {
    const key = randomUUID();
    const treeId = treeIdFor(key);
    return this.open(treeId, async ({ runtime, defaults }) => {
      const { repository, instructions = "" } = (await pinCheckout(this.folder, treeId)) ?? {};
      // The client's model can start trees without asking anyone, so they share a daily allowance.
      const origin = { place: this.placeOf(treeId), starter: USER, surfaces: {}, dailyScope: "mcp" };
      const setup = { ...defaultSetup(defaults, origin), instructions, changeCode: false, externalRoot: true };
      const outcome = await runtime.start({ goal, setup, repository }, key);
      if (outcome.status === "refused") throw new Refusal(outcome.reason);
    });
  }

  async pickUp(idStart = ""): Promise<Root> {
    const store = await openStore(this.settings.databaseUrl);
    const unfinished = await new Trees(store).list({ unfinished: true }).finally(() => store.db.destroy());
    const found = unfinished.find(({ id, place }) => id.startsWith(idStart) && place === this.placeOf(id));
    if (!found) throw new Refusal("No such unfinished tree was started from this folder. Call start_tree.");
    return this.open(found.id);
  }

  async close(): Promise<void> {
    const { current } = this;
    this.current = undefined;
    if (current) await this.release(current.engine, current.treeId);
  }

  private placeOf(treeId: string): string {
    return `mcp:${this.folder}:${treeId}`;
  }

  private async open(treeId: string, create?: (engine: Engine) => Promise<void>): Promise<Root> {
    const engine = await createEngine(this.settings, { lane: this.placeOf(treeId), log: this.log });
    const { runtime } = engine;
    try {
      runtime.attach(checkoutSurface(this.folder));
      await create?.(engine);
      const tree = await runtime.tree(treeId);
      if (!tree) throw new Refusal("That tree has been deleted. Call start_tree.");
      const root = new Root(runtime, tree);
      await runtime.open();
      await this.close();
      this.current = { engine, treeId };
      return root;
    } catch (error) {
      await this.release(engine, treeId);
      throw error;
    }
  }

  private async release(engine: Engine, treeId: string): Promise<void> {
    const tree = await engine.runtime.tree(treeId);
    await engine.close(SHUTDOWN_GRACE_MS);
    // This fails where there is no checkout, and then nothing was pinned.
    if (!tree || isFinished(tree.root)) await unpinCheckout(this.folder, treeId).catch(() => {});
  }
}

export async function mcp(words: string[]): Promise<void> {
  const env = localEnv(process.env);
  const settings = readSettings(env);
  const log = createLog(settings.logLevel ?? "warn", secretsIn(env, settings));
  const host = new CheckoutHost(settings, process.cwd(), log);
  const goal = words.join(" ").trim() || undefined;
  const server = serveStdio(() => createMcpServer(protocolTools, host, goal), {
    onerror: (error) => log.warn({ err: error }, "The MCP connection had an error"),
  });

  await Promise.race([once(process.stdin, "end"), once(process, "SIGTERM"), once(process, "SIGINT")]);
  await server.close();
  await host.close();
}
