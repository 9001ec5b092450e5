import { z } from "zod";
import type { ToolSpec } from "../models/types.ts";
import { treeScope } from "../runtime/records.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Tool, ToolSource } from "../runtime/tool.ts";
import type { Tree } from "../tree/tree.ts";
import type { Setup } from "../tree/types.ts";
import { systemPrompt } from "./prompt.ts";

export interface Preamble {
  system: string;
  tools: ToolSpec[];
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

/** The system prompt and tools of each tree. */
export class Toolbox {
  private readonly preambles: WeakMap<Setup, Preamble> = new WeakMap();

  constructor(
    private readonly runtime: Runtime,
    private readonly sources: ToolSource[],
  ) {}

  async tools(tree: Tree): Promise<Tool[]> {
    const surfaces = [...this.runtime.surfaces.values()].flatMap((surface) => surface.tools ?? []);
    return (await Promise.all([...this.sources, ...surfaces].map((source) => source(tree)))).flat();
  }

  /** Saved on first use and then never changed, even by an upgrade, because thinking blocks are bound to it. */
  async preamble(tree: Tree): Promise<Preamble> {
    let preamble = this.preambles.get(tree.setup);
    if (preamble) return preamble;
    const scope = treeScope(tree.id, "agent");
    preamble = await this.runtime.records.get<Preamble>(scope, "preamble");
    if (!preamble) {
      const parts = { system: systemPrompt(tree), tools: (await this.tools(tree)).map(specOf) };
      const fresh = { ...parts, bytes: Buffer.byteLength(JSON.stringify(parts)) + TOOL_USE_OVERHEAD_BYTES };
      preamble = await this.runtime.records.update<Preamble>(scope, "preamble", (saved) => saved ?? fresh);
    }
    this.preambles.set(tree.setup, preamble);
    return preamble;
  }
}
