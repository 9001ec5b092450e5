import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import type { Tool } from "../runtime/tool.ts";
import { describeTree } from "../tree/context.ts";
import { Refusal } from "../tree/draft.ts";
import { isFinished } from "../tree/tree.ts";
import { IDENTITY } from "./identity.ts";
import { instructions, NO_TREE, TREE_UNFINISHED } from "./messages.ts";
import { forms, relay, takeForms } from "./questions.ts";
import type { Root } from "./root.ts";

/** Under the minute after which many clients give up on a call. */
const DEFAULT_WAIT_SECONDS = 50;

/** Where trees run. Opening one lets go of the one before. */
export interface Host {
  start(goal: string): Promise<Root>;
  /** By default, the newest unfinished one. */
  pickUp(treeId?: string): Promise<Root>;
}

function reply(text: string, isError?: boolean): CallToolResult {
  return { content: [{ type: "text", text }], isError };
}

/** The client's one tree at a time. Calls may arrive together, so each waits for any change of tree before it. */
class Seat {
  private taken: Promise<Root | undefined> = Promise.resolve(undefined);

  constructor(
    private readonly host: Host,
    private readonly goal: string | undefined,
  ) {}

  /** Clients launch their servers long before they use them, so a given goal's tree starts on the first call. */
  root(): Promise<Root> {
    return this.change((root) => {
      if (root) return root;
      if (!this.goal) throw new Refusal(NO_TREE);
      return this.host.start(this.goal);
    });
  }

  start(goal: string): Promise<Root> {
    return this.change((root) => {
      if (root && !isFinished(root.tree.root)) throw new Refusal(TREE_UNFINISHED);
      return this.host.start(goal);
    });
  }

  pickUp(treeId: string | undefined): Promise<Root> {
    return this.change((root) => {
      if (!root || isFinished(root.tree.root)) return this.host.pickUp(treeId);
      if (!root.tree.id.startsWith(treeId ?? "")) throw new Refusal(TREE_UNFINISHED);
      return root;
    });
  }

  private change(next: (root: Root | undefined) => Root | Promise<Root>): Promise<Root> {
    const before = this.taken;
    const after = before.then(next);
    this.taken = after.catch(() => before);
    return after;
  }
}

/** Serves the tree's own tools, and the few that only an outside root needs. What a tool throws is its error result. */
export function createMcpServer(tools: Tool[], host: Host, goal?: string): McpServer {
  const server = new McpServer(IDENTITY, { instructions: instructions(goal) });
  const seat = new Seat(host, goal);

  const hasForms = ({ mcpReq }: ServerContext): boolean => {
    const declared = (mcpReq.envelope as Record<string, ClientCapabilities>)?.[CLIENT_CAPABILITIES_META_KEY];
    const { elicitation } = declared ?? server.server.getClientCapabilities() ?? {};
    return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
  };

  for (const tool of tools) {
    server.registerTool(tool.name, { description: tool.description, inputSchema: tool.input }, async (input, ctx) => {
      const { text, isError } = await (await seat.root()).call(tool, input, ctx.mcpReq.signal);
      return reply(text, isError);
    });
  }

  server.registerTool(
    "start_tree",
    {
      description: "Start a tree, with you as its root. One at a time.",
      inputSchema: z.strictObject({ goal: z.string() }),
    },
    async (input) => {
      const { tree } = await seat.start(input.goal);
      return reply(
        [`Started tree ${tree.id}. Create its children, then call wait.`, ...tree.header.notices].join("\n"),
      );
    },
  );

  server.registerTool(
    "continue_tree",
    {
      description: "Pick up an unfinished tree, such as after a restart. Its children carry on where they were.",
      inputSchema: z.strictObject({ tree: z.string().optional().describe("Its id. By default the newest.") }),
    },
    async (input) => {
      const { tree } = await seat.pickUp(input.tree?.trim());
      return reply(`Tree ${tree.id}:\n${describeTree(tree)}\n\nread_node gives whole results. Call wait for more.`);
    },
  );

  server.registerTool(
    "wait",
    {
      description:
        "Wait until your children have all finished, or there is a question, or the time is up. Returns the outcomes that have arrived.",
      inputSchema: z.strictObject({ seconds: z.number().min(0).max(3_600).default(DEFAULT_WAIT_SECONDS) }),
    },
    async ({ seconds }, ctx) => {
      const { signal, inputResponses, notify, _meta: { progressToken } = {} } = ctx.mcpReq;
      const root = await seat.root();
      if (inputResponses) {
        await takeForms(root, inputResponses);
        return reply(await root.report(signal));
      }
      const due = hasForms(ctx) && forms(root);
      if (due) return due;
      let progress = 0;
      await root.wait(seconds * 1000, signal, (message) => {
        if (progressToken === undefined) return;
        const params = { progressToken, progress: ++progress, message };
        notify({ method: "notifications/progress", params }).catch(() => {});
      });
      return (hasForms(ctx) && forms(root)) || reply(await root.report(signal));
    },
  );

  server.registerTool(
    "relay_answer",
    {
      description: "Pass on your user's answer to a question that wait returned. Only ever their own words.",
      inputSchema: z.strictObject({ node: z.string(), answer: z.string().max(100_000) }),
    },
    async ({ node, answer }) => {
      await relay(await seat.root(), node, answer);
      return reply("Passed on. Call wait for more.");
    },
  );

  return server;
}
