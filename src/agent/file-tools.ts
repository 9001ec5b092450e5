import { availableParallelism } from "node:os";
import * as z from "zod";
import { Slots } from "../runtime/slots.ts";
import { defineTool, type Tool, type ToolContext, type ToolSource } from "../runtime/tool.ts";
import type { Tree } from "../tree/tree.ts";
import type { Output, Repository } from "../tree/types.ts";
import type { Head } from "../workspace/types.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** By default at the tree's pinned commit. */
export type WorkspaceOf = (tree: Tree, repository?: Repository) => Workspace;

export interface Sandbox {
  works(): Promise<boolean>;
  /** What a repository's set-up command may reach. */
  packageHosts: string[];
}

const path = z.string().describe("Relative to the repository's root.");
const offset = z.number().int().min(0).max(1e9).optional();

export function fileTools(workspaceOf: WorkspaceOf, sandbox: Sandbox): ToolSource {
  const reading = <Input>(
    tool: Pick<Tool<Input>, "name" | "description" | "input">,
    read: (workspace: Workspace, input: Input, context: ToolContext) => Promise<string>,
  ): Tool =>
    defineTool({
      ...tool,
      run: async (input, context) => ({ text: await read(workspaceOf(context.tree), input, context) }),
    });

  const changing = <Input extends { path: string }>(
    tool: Pick<Tool<Input>, "name" | "description" | "input">,
    change: (workspace: Workspace, head: Head, input: Input) => Promise<Head>,
  ): Tool =>
    defineTool({
      ...tool,
      changesFiles: true,
      run: async (input, { tree, head }) => ({
        text: `Done: ${input.path}`,
        head: await change(workspaceOf(tree), head, input),
      }),
    });

  const readers = [
    reading(
      {
        name: "list_files",
        description: "List the repository's files, under a folder or matching a glob.",
        input: z.strictObject({ path: path.optional(), pattern: z.string().optional(), offset }),
      },
      (workspace, input, { head }) => workspace.list(head, input),
    ),
    reading(
      {
        name: "search_files",
        description: "Find lines in the repository's files. The pattern is exact text unless regex is true.",
        input: z.strictObject({
          pattern: z.string(),
          regex: z.boolean().optional(),
          ignore_case: z.boolean().optional(),
          path: path.optional(),
          glob: z.string().optional(),
          offset,
        }),
      },
      (workspace, input, { head, signal }) =>
        workspace.search(head, { ...input, ignoreCase: input.ignore_case }, signal),
    ),
    reading(
      {
        name: "read_file",
        description: "Read a file, with line numbers. offset is the first line to show and limit the number of lines.",
        input: z.strictObject({ path, offset, limit: z.number().int().min(1).max(1e9).optional() }),
      },
      (workspace, input, { head }) => workspace.read(head, input),
    ),
  ];

  const writers = [
    changing(
      {
        name: "write_file",
        description:
          "Create or replace a file, only when the goal calls for changes. Your children and dependents inherit your changes, and the root's are proposed to people for review.",
        input: z.strictObject({ path, content: z.string() }),
      },
      (workspace, head, input) => workspace.write(head, input),
    ),
    changing(
      {
        name: "edit_file",
        description: "Replace text that appears exactly once in a file.",
        input: z.strictObject({ path, old_text: z.string(), new_text: z.string() }),
      },
      (workspace, head, input) =>
        workspace.edit(head, { path: input.path, oldText: input.old_text, newText: input.new_text }),
    ),
    changing(
      { name: "delete_file", description: "Delete a file.", input: z.strictObject({ path }) },
      (workspace, head, input) => workspace.delete(head, input),
    ),
  ];

  const commandSlots = new Slots(availableParallelism());
  const run = defineTool({
    name: "run",
    description:
      "Run a bash command, such as a build or tests, in a sandbox with your files, no network and no .git. Files it changes count as your changes, unless ignored.",
    input: z.strictObject({ command: z.string().min(1) }),
    effect: "repeatable",
    changesFiles: true,
    run: ({ command }, { tree, head, signal }): Promise<Output> =>
      commandSlots.run(tree.id, signal, async () => {
        // A follow-up can move the tree onto its own branch, and what agents wrote must never have the network.
        const { repository } = tree.header;
        const commit = tree.root.endings?.[0]?.commit;
        const setupOn = repository && commit ? workspaceOf(tree, { ...repository, commit }).source : undefined;
        const options = {
          command,
          setup: tree.setup.setupCommand,
          setupOn,
          allowedHosts: sandbox.packageHosts,
          signal,
        };
        const { output, exitCode, head: after } = await workspaceOf(tree).run(head, options);
        return { text: `Exit code ${exitCode}\n${output}`, head: after, check: { command, exitCode, head: after } };
      }),
  });

  let all: Tool[] | undefined;
  async function findAll(): Promise<Tool[]> {
    all = [...readers, ...writers, ...((await sandbox.works()) ? [run] : [])];
    return all;
  }
  return ({ header, setup }) => {
    if (!header.repository) return [];
    return setup.changeCode ? (all ?? findAll()) : readers;
  };
}
