import type { Models } from "../models/types.ts";
import { parseNodeJobId } from "../runtime/jobs.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { Slots } from "../runtime/slots.ts";
import { Deferred } from "../runtime/surface.ts";
import type { ToolSource } from "../runtime/tool.ts";
import { fileTools, type Sandbox, type WorkspaceOf } from "./file-tools.ts";
import { HeadStarts } from "./head-starts.ts";
import { protocolTools } from "./protocol-tools.ts";
import { Toolbox } from "./toolbox.ts";
import { type Equipment, Turns } from "./turn.ts";
import { Warming } from "./warming.ts";
import { webTools } from "./web-tools.ts";

const CRASHES_BEFORE_FAILING = 6;

export interface AgentOptions {
  models: Models;
  concurrency: number;
  sandbox: Sandbox;
  extraTools: ToolSource[];
  workspaceOf: WorkspaceOf;
}

/** Makes the runtime's active nodes take their turns. */
export function runAgents(
  runtime: Runtime,
  { models, concurrency, sandbox, extraTools, workspaceOf }: AgentOptions,
): void {
  const slots = new Slots(concurrency);
  const sources = [
    () => protocolTools,
    fileTools(workspaceOf, sandbox),
    webTools(runtime, models, slots),
    ...extraTools,
  ];
  const toolbox = new Toolbox(runtime, sources);
  const headStarts = new HeadStarts(models, toolbox, slots);
  const equipment: Equipment = { runtime, models, toolbox, slots, headStarts, warming: new Warming(), workspaceOf };

  runtime.giveHeadStarts((tree, node, now) => headStarts.offer(tree, node, now));
  runtime.handle("turn", async (id, signal, failures) => {
    const { treeId, nodeId } = parseNodeJobId(id);
    const tree = headStarts.peek(treeId, nodeId)?.tree ?? (await runtime.tree(treeId));
    try {
      if (tree) await new Turns(equipment, tree, nodeId, signal).run();
    } catch (error) {
      if (signal.aborted || error instanceof Deferred || failures < CRASHES_BEFORE_FAILING) throw error;
      runtime.log.error({ err: error, tree: treeId, node: nodeId }, "A node kept crashing");
      await runtime.submit(treeId, {
        type: "fail",
        node: nodeId,
        reason: "Cord hit an internal error. The operator's log has the details.",
      });
    }
    return runtime.stopping ? runtime.clock.now() : undefined;
  });
}
