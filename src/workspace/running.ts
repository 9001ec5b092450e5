import { withMounts } from "./mounts.ts";
import { execute, type Outcome } from "./sandbox.ts";
import { prepare } from "./setup.ts";
import { type Head, type Source, WorkspaceError } from "./types.ts";
import type { View } from "./view.ts";
import { keepChanges } from "./written.ts";

const MAX_COMMAND_BYTES = 100_000;

export interface RunInput {
  command: string;
  /** The repository's set-up command, such as `npm ci`. */
  setup?: string;
  /** The commit to run it on, if the pinned one holds what agents wrote. */
  setupOn?: Source;
  /** The hosts that the set-up command may reach. */
  allowedHosts?: string[];
  signal?: AbortSignal;
}

export interface Ran extends Outcome {
  head: Head;
}

export async function run(view: View, input: RunInput): Promise<Ran> {
  const { command, setup, allowedHosts = [], signal = new AbortController().signal } = input;
  if (command.includes("\0") || Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
    throw new WorkspaceError("The command is too long or holds a null character. Put it in a script, and run that.");
  }
  const { repository } = view;
  const prepared = setup
    ? await prepare(
        { ...repository, source: input.setupOn ?? repository.source },
        { command: setup, allowedHosts, signal },
      )
    : {};
  return withMounts(view, prepared.dir, async (mounts) => {
    const argv = ["bash", "-c", command];
    const { output, exitCode } = await execute(mounts, { argv, hiddenPaths: repository.hiddenPaths, signal });
    const { head, notes } = await keepChanges(view, mounts).catch((error) => {
      // A command can leave files that cannot be read, or a .gitignore that never ends.
      const isCommandsDoing = error instanceof WorkspaceError || error.path?.startsWith(mounts.outsideDir);
      if (!isCommandsDoing && error.name !== "AbortError") throw error;
      const reason = error.message.replace(`${mounts.outsideDir}/`, "");
      return { head: view.head, notes: [`None of the command's changes were kept. ${reason}`] };
    });
    const remarks = [...(prepared.failure ? [prepared.failure] : []), ...notes].map((note) => `\n[${note}]`);
    return { head, exitCode, output: output + remarks.join("") };
  });
}
