import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import type { ToolSpec } from "../models/types.ts";
import { PREAMBLES, type Preamble, withInstructions } from "../runtime/preamble.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Tool, ToolSource } from "../runtime/tool.ts";
import type { Tree } from "../tree/tree.ts";
import { systemPrompt } from "./prompt.ts";

export interface SizedPreamble extends Preamble {
  id: string;
  bytes: number;
}

/** The API adds its own instructions about tools to every prompt. */
const TOOL_USE_OVERHEAD_BYTES = 1_000;

const specs: WeakMap<Tool, ToolSpec> = new WeakMap();

function specOf(tool: Tool): ToolSpec {
  let spec = specs.get(tool);
  if (!spec) {
    const { $schema, ...inputSchema } = tool.jsonSchema ?? z.toJSONSchema(tool.input, { io: "input" });
    spec = { name: tool.name, description: tool.description, inputSchema };
    specs.set(tool, spec);
  }
  return spec;
}

function identified(tree: Tree, tools: Tool[]): { id: string; preamble: Preamble } {
  const preamble = { system: systemPrompt(tree), tools: tools.map(specOf) };
  return { id: createHash("sha256").update(JSON.stringify(preamble)).digest("hex").slice(0, 32), preamble };
}

function forTree(shared: SizedPreamble, tree: Tree): SizedPreamble {
  const bytes = shared.bytes + Buffer.byteLength(tree.setup.instructions);
  return { ...withInstructions(shared, tree), id: shared.id, bytes };
}

/** The system prompt and tools of each tree. */
export class Toolbox {
  private readonly saved: LRUCache<string, SizedPreamble> = new LRUCache({
    max: 200,
    ignoreFetchAbort: true,
    fetchMethod: (id, _, { context }) => this.saveOrLoad(id, context as Preamble | undefined),
  });

  constructor(
    private readonly runtime: Runtime,
    private readonly sources: ToolSource[],
  ) {}

  async tools(tree: Tree): Promise<Tool[]> {
    return (await Promise.all(this.offers(tree))).flat();
  }

  private offers(tree: Tree): ReturnType<ToolSource>[] {
    const surfaces = [...this.runtime.surfaces.values()].flatMap((surface) => surface.tools ?? []);
    return [...this.sources, ...surfaces].map((source) => source(tree));
  }

  /** A tree keeps the one that its first call used, even across upgrades, because thinking blocks are bound to it. */
  async preamble(tree: Tree): Promise<SizedPreamble> {
    const id = tree.header.preamble ?? (await this.compose(tree));
    return forTree(await this.saved.forceFetch(id), tree);
  }

  /** The same, if it is in memory. */
  preambleAtHand(tree: Tree): SizedPreamble | undefined {
    const shared = this.saved.get(tree.header.preamble ?? this.composeAtOnce(tree) ?? "");
    return shared && forTree(shared, tree);
  }

  private composeAtOnce(tree: Tree): string | undefined {
    const offers = this.offers(tree);
    if (offers.every((offer) => Array.isArray(offer))) return identified(tree, offers.flat()).id;
    // The node's job asks again, and hears of any failure then.
    void Promise.allSettled(offers);
    return undefined;
  }

  private async compose(tree: Tree): Promise<string> {
    const { id, preamble } = identified(tree, await this.tools(tree));
    await this.saved.fetch(id, { context: preamble });
    return id;
  }

  private async saveOrLoad(id: string, fresh?: Preamble): Promise<SizedPreamble> {
    if (fresh) await this.runtime.records.set(PREAMBLES, id, fresh);
    const preamble = fresh ?? (await this.runtime.records.get<Preamble>(PREAMBLES, id));
    if (!preamble) throw new Error(`The preamble ${id} is missing from the database.`);
    return { ...preamble, id, bytes: Buffer.byteLength(JSON.stringify(preamble)) + TOOL_USE_OVERHEAD_BYTES };
  }
}
