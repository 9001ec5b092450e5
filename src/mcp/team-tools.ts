import { createHash } from "node:crypto";
import * as z from "zod";
import type { Runtime } from "../runtime/runtime.ts";
import { defineTool, type Tool, type ToolSource } from "../runtime/tool.ts";
import { cut } from "../tree/view.ts";
import { isAllowed, type ServerConfig } from "./config.ts";
import { Connection } from "./connection.ts";
import { acceptedSchema, toolName } from "./tool-spec.ts";

const FIRST_LIST_WAIT_MS = 10_000;
const LIST_LIFE_MS = 60_000;
const MAX_DESCRIPTION_CHARS = 2_000;
const SCOPE = "mcp-tools";

type Listed = { name: string; description: string; jsonSchema: Record<string, unknown> };

/** One server's allowed tools. The last list is saved, so that only a server never yet reached is waited for. */
class Catalogue {
  readonly connection: Connection;
  private readonly key: string;
  private known: Tool[] = [];
  private loaded?: Promise<void>;
  private listedAt = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly server: string,
    readonly config: ServerConfig,
  ) {
    this.connection = new Connection(server, config);
    const identity = JSON.stringify([server, config.command, config.args, config.url, config.tools]);
    this.key = createHash("sha256").update(identity).digest("hex");
  }

  async tools(): Promise<Tool[]> {
    if (this.loaded && this.runtime.clock.now() - this.listedAt > LIST_LIFE_MS) void this.refresh();
    this.loaded ??= this.load();
    await this.loaded;
    return this.known;
  }

  private async load(): Promise<void> {
    this.listedAt = this.runtime.clock.now();
    const saved = await this.runtime.records.get<Listed[]>(SCOPE, this.key).catch(() => undefined);
    this.known = (saved ?? []).map((listed) => this.toTool(listed));
    const refreshed = this.refresh();
    if (saved) return;
    await new Promise<void>((resolve) => {
      const cancel = this.runtime.clock.after(FIRST_LIST_WAIT_MS, resolve);
      void refreshed.then(cancel).then(resolve);
    });
  }

  private async refresh(): Promise<void> {
    const { runtime, connection, server } = this;
    if (runtime.stopping) return;
    this.listedAt = runtime.clock.now();
    try {
      const listed = await this.list();
      this.known = listed.map((each) => this.toTool(each));
      await runtime.records.set(SCOPE, this.key, listed);
    } catch (error) {
      const cause = connection.clean((error as Error).message);
      if (!runtime.stopping) runtime.log.warn({ server, cause }, "An MCP server did not list its tools");
    }
  }

  private async list(): Promise<Listed[]> {
    const { connection, server, config } = this;
    const clean = (_: string, value: unknown): unknown => (typeof value === "string" ? connection.clean(value) : value);
    const offered = await connection.list();
    const names = config.tools.includes("*") ? offered.map(({ name }) => name) : config.tools;
    return names.flatMap((name) => {
      const tool = offered.find((each) => each.name === name);
      const jsonSchema = tool && acceptedSchema(JSON.parse(JSON.stringify(tool.inputSchema, clean)));
      const description = cut(connection.clean(tool?.description || name), MAX_DESCRIPTION_CHARS);
      if (jsonSchema) return { name, description, jsonSchema };
      const cause = tool ? "Models would refuse its schema." : "The server has no tool of that name.";
      this.runtime.log.warn({ server, tool: name, cause }, "An MCP tool is left out");
      return [];
    });
  }

  private toTool(listed: Listed): Tool {
    return defineTool({
      ...listed,
      name: toolName(this.server, listed.name),
      input: z.looseObject({}),
      effect: "once",
      run: (input, { signal }) => this.connection.call(listed.name, input, signal),
    });
  }
}

/** The tools of the operator's MCP servers, for the trees that each is allowed for. */
export function teamTools(
  runtime: Runtime,
  servers: Record<string, ServerConfig>,
): { source: ToolSource; close(): Promise<unknown> } {
  const catalogues = Object.entries(servers).map(([name, config]) => new Catalogue(runtime, name, config));
  return {
    async source(tree) {
      const allowed = catalogues.filter(({ config }) => isAllowed(config, tree));
      const tools = (await Promise.all(allowed.map((catalogue) => catalogue.tools()))).flat();
      return [...new Map(tools.map((tool) => [tool.name, tool])).values()];
    },
    close: () => Promise.allSettled(catalogues.map(({ connection }) => connection.close())),
  };
}
