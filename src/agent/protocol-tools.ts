import * as z from "zod";
import { defineTool, type Tool } from "../runtime/tool.ts";
import type { Action } from "../tree/commands.ts";

const text = (maxChars: number): z.ZodString => z.string().trim().min(1).max(maxChars);
const node = text(100).describe("A node's name.");
const goal = text(2_000).describe("One line, shown to people as the task's title.");
const prompt = z.string().max(100_000).describe("What to do, and what the result must hold.");
const child = {
  name: text(100).optional().describe("Short and unique in the tree, such as api-audit."),
  blocked_by: z
    .array(text(100))
    .optional()
    .describe("Nodes that must complete first, this reply's included. It gets their results."),
};
const work = {
  goal,
  prompt,
  ...child,
  returns: z.enum(["text", "boolean", "list", "structured"]).optional(),
  schema: z.looseObject({}).optional().describe("JSON Schema for a list or structured result."),
  model: z.enum(["fast", "standard", "deep"]).optional().describe("fast for simple work, deep for the hardest."),
};

function action(name: Action["tool"], description: string, shape: z.ZodRawShape): Tool {
  return defineTool({
    name,
    description,
    input: z.strictObject(shape),
    run: (input) => ({ ...input, tool: name }) as Action,
  });
}

/** The tools that the tree itself carries out. */
export const protocolTools: Tool[] = [
  action("spawn", "Create a child that starts clean. For independent work: its prompt must say all it needs.", {
    ...work,
    assignee: text(100).optional().describe("A person's username, for work that only a person can do."),
  }),
  action(
    "fork",
    "Create a child that has your conversation so far and its finished siblings' results. For building on them.",
    work,
  ),
  action(
    "ask",
    "Create a question. It holds up only you and the nodes blocked by it. Free text is always a valid answer.",
    {
      question: text(4_000),
      options: z.array(text(200)).max(20).optional(),
      ...child,
      target: z.enum(["human", "parent"]).optional().describe("parent puts it to your parent agent first."),
      to: text(100)
        .optional()
        .describe('"author" for the issue\'s author, or a username. By default, whoever started the tree.'),
      returns: z
        .enum(["text", "approval"])
        .optional()
        .describe("approval: anything but yes cancels the nodes blocked by it."),
      default: text(4_000).optional().describe("Taken if nobody answers within timeout_minutes."),
      timeout_minutes: z.number().positive().max(525_600).optional(),
    },
  ),
  action(
    "complete",
    "End your turn. With children whose outcomes you have not seen, you wait and are woken with them. Otherwise this is your final result.",
    {
      result: z.union([z.string(), z.boolean(), z.array(z.unknown()), z.looseObject({})]),
    },
  ),
  action(
    "read_tree",
    "Show every node's name, state, dependencies and the start of its result. Never needed for waiting.",
    {},
  ),
  action("read_node", "Show one node's goal, prompt and whole result.", {
    node,
    page: z.number().int().min(1).max(10_000).optional(),
  }),
  action("stop", "Cancel a descendant, its subtree and the nodes blocked by them.", { node }),
  action("pause", "Pause a descendant and its subtree. Resume or stop it before you complete.", { node }),
  action("resume", "Resume a descendant that an agent paused.", { node }),
  action("modify", "Rewrite an unfinished descendant's goal or prompt. One that has started is told.", {
    node,
    goal: goal.optional(),
    prompt: prompt.optional(),
  }),
  action("answer", "Answer a question that a descendant put to you.", { node, answer: text(100_000) }),
];
