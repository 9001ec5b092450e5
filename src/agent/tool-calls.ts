import * as z from "zod";
import type { Block } from "../models/types.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { Deferred } from "../runtime/surface.ts";
import { type Tool, type ToolContext, ToolError } from "../runtime/tool.ts";
import type { Act, Action } from "../tree/commands.ts";
import { turnOf } from "../tree/conversation.ts";
import { approvalOf } from "../tree/decide.ts";
import { isDeclined } from "../tree/results.ts";
import type { Output, Person } from "../tree/types.ts";
import { cut } from "../tree/view.ts";
import { WorkspaceError } from "../workspace/types.ts";
import { protocolTools } from "./protocol-tools.ts";

const MAX_OUTPUT_CHARS = 60_000;
const UNKNOWN_OUTCOME =
  "This call was cut off, so its outcome is unknown: it may or may not have taken effect. Check before you repeat it.";
const NOT_RUN = "Not run, because the task was stopped first.";

type ToolUse = Extract<Block, { type: "tool_use" }>;
type Call = Act["calls"][number];
type Ready = { id: string; tool: Tool; input: unknown; approvedBy?: Person };
export type Scene = Pick<ToolContext, "tree" | "node" | "signal">;

function mistake(id: string, text: string): Call {
  return { id, output: { text, isError: true } };
}

function recordedCall(id: string, effect: Output | null | undefined): Call | undefined {
  return effect === null ? mistake(id, UNKNOWN_OUTCOME) : effect && { id, output: effect };
}

function check({ id, name, input }: ToolUse, tools: Tool[]): Call | Ready {
  const tool = tools.find((each) => each.name === name);
  if (!tool) return mistake(id, `There is no tool named ${name} here. Use another.`);
  const parsed = tool.input.safeParse(input);
  if (!parsed.success) return mistake(id, `Bad arguments for ${name}:\n${z.prettifyError(parsed.error)}`);
  return { id, tool, input: parsed.data };
}

/** The calls of a reply that uses only the tree's own tools, which need no work before the tree decides on them. */
export function protocolCalls(uses: ToolUse[], scene: Scene): Call[] | undefined {
  if (!uses.every(({ name }) => protocolTools.some((tool) => tool.name === name))) return undefined;
  return uses.map((use) => {
    const call = check(use, protocolTools);
    return "tool" in call
      ? { id: call.id, action: call.tool.run(call.input, contextFor(scene, call)) as Action }
      : call;
  });
}

function contextFor(scene: Scene, { id, approvedBy }: Ready, head = scene.node.attempt?.files?.head): ToolContext {
  return {
    ...scene,
    callId: `${scene.node.id}.${scene.node.attempts}.${scene.node.attempt?.length}.${id}`,
    head,
    approvedBy,
  };
}

/** Runs a saved reply's calls. Returns nothing if the node must wait for a person first, or has been stopped. */
export async function runCalls(
  runtime: Runtime,
  uses: ToolUse[],
  tools: Tool[],
  scene: Scene,
): Promise<Call[] | undefined> {
  const { interrupted, effects } = scene.node.attempt ?? {};
  if (interrupted) return uses.map(({ id }) => recordedCall(id, effects?.[id]) ?? mistake(id, NOT_RUN));

  const cleared: (Call | Ready)[] = [];
  for (const use of uses) {
    const call = check(use, tools);
    const approved = "tool" in call ? await approve(runtime, call, scene) : call;
    if (!approved) return undefined;
    cleared.push(approved);
  }

  let head = scene.node.attempt?.files?.head;
  const running: (Call | Promise<Call>)[] = [];
  for (const call of cleared) {
    const result = "tool" in call ? runOne(runtime, call, contextFor(scene, call, head)) : call;
    running.push(result);
    // Every call must have ended before an error from one is let out.
    const [ended] = "tool" in call && call.tool.changesFiles ? await Promise.allSettled([result]) : [];
    if (ended?.status === "rejected") break;
    if (ended && "output" in ended.value) head = ended.value.output.head ?? head;
    if (result instanceof Promise) result.catch(() => {});
  }
  await Promise.allSettled(running);
  return Promise.all(running);
}

async function approve(runtime: Runtime, call: Ready, scene: Scene): Promise<Call | Ready | undefined> {
  const need = await call.tool
    .approval?.(call.input, contextFor(scene, call))
    .catch((error) => failure(runtime, error, scene));
  if (!need) return call;
  if ("text" in need) return { id: call.id, output: need };
  const outcome = await runtime.submit(scene.tree.id, { type: "seek-approval", ...turnOf(scene.node), ...need });
  const asked = outcome.status === "done" ? approvalOf(outcome.tree, need.subject) : undefined;
  if (asked?.state !== "complete") return undefined;
  if (isDeclined(asked)) return mistake(call.id, `A person did not approve this. They said: ${asked.result}`);
  return { ...call, approvedBy: asked.question?.answeredBy as Person };
}

async function runOne(runtime: Runtime, { id, tool, input }: Ready, context: ToolContext): Promise<Call> {
  const { tree, node } = context;
  const recorded = node.attempt?.effects?.[id];
  const known = recorded || tool.effect === "once" ? recordedCall(id, recorded) : undefined;
  if (known) return known;

  const record = { type: "effect", ...turnOf(node), callId: id } as const;
  if (tool.effect && (await runtime.submit(tree.id, record)).status !== "done") throw new Deferred(runtime.clock.now());
  const result = await (async () => tool.run(input, context))().catch((error) => failure(runtime, error, context));
  if ("tool" in result) return { id, action: result };
  const output = { ...result, text: cut(result.text, MAX_OUTPUT_CHARS) || "(No output.)" };
  if (tool.effect) await runtime.submit(tree.id, { ...record, output });
  return { id, output };
}

function failure(runtime: Runtime, error: unknown, { tree, node, signal }: Scene): Output {
  if (signal.aborted || error instanceof Deferred) throw error;
  if (error instanceof ToolError || error instanceof WorkspaceError) return { text: error.message, isError: true };
  // Its message could hold anything, such as a signed URL.
  runtime.log.error({ err: error, tree: tree.id, node: node.id }, "A tool failed");
  return { text: "The tool failed, through no fault of yours. Try once more, or carry on without it.", isError: true };
}
