import type { Tree } from "../tree/tree.ts";
import type { Records } from "./records.ts";

/** Records under the hash of their content. Many trees share one. */
export const PREAMBLES = "preambles";

/** What comes before a conversation in every request. */
export interface Preamble {
  system: string;
  tools: { name: string; description: string; inputSchema: Record<string, unknown> }[];
}

/** The saved part leaves out the repository's instructions, so that they are pruned with the tree. */
export function withInstructions({ system, tools }: Preamble, { setup }: Tree): Preamble {
  return { system: system + setup.instructions, tools };
}

/** What a tree's agents are given. Undefined until its first call. */
export async function preambleOf(records: Records, tree: Tree): Promise<Preamble | undefined> {
  const saved = tree.header.preamble && (await records.get<Preamble>(PREAMBLES, tree.header.preamble));
  return saved ? withInstructions(saved, tree) : undefined;
}
