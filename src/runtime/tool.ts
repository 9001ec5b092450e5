import type * as z from "zod";
import type { Action } from "../tree/commands.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, Output, Person } from "../tree/types.ts";

export interface ToolContext {
  tree: Tree;
  node: Node;
  /** The same whenever this one call is run, so it can key what the tool records. */
  callId: string;
  /** The node's files, with the changes of this reply's earlier calls. */
  head: string | undefined;
  signal: AbortSignal;
  approvedBy?: Person;
}

/** A mistake that the agent can correct. The message is the call's result. */
export class ToolError extends Error {}

/** Defined once: the agent loop calls it in-process, and the MCP server serves it. */
export interface Tool<Input = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** Shown to the model instead of `input`, for a tool whose own server checks its arguments. */
  jsonSchema?: Record<string, unknown>;
  /**
   * A call with outside effects is recorded as started, then as finished. If a crash falls between the two,
   * a `repeatable` one runs again, and a `once` one is reported as of unknown outcome.
   */
  effect?: "repeatable" | "once";
  /** Calls that follow it in a reply see its changes, so they wait for it. */
  changesFiles?: boolean;
  /** What a person must approve first, if anything. The node waits, and a subject is asked about once per tree. */
  approval?(input: Input, context: ToolContext): Promise<{ subject: string; question: string } | undefined>;
  /** Returns an action for the tree to carry out, or else does the work. */
  run(input: Input, context: ToolContext): Action | Promise<Output>;
}

export function defineTool<Input>(tool: Tool<Input>): Tool {
  return tool as Tool;
}

/** Gives the tools that a tree may have, at once if it can. Those offered when it starts are fixed for its life. */
export type ToolSource = (tree: Tree) => Tool[] | Promise<Tool[]>;
