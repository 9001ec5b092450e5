import { access, mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inNamespace } from "./mounts.ts";
import { runTool } from "./programs.ts";
import { execute } from "./sandbox.ts";

const NEEDS = "Commands need Linux 6.6 or later with user namespaces allowed, bubblewrap 0.8 or later, git and bash.";
/** Making a folder again is what overlayfs cannot do on an older kernel's tmpfs. */
const PROBE = "rm -r folder && mkdir folder && touch new";

/** Runs a command with the mounts and the confinement that an agent's would have. A first model call waits for this. */
export async function detectSandbox(): Promise<{ works: true } | { works: false; reason: string }> {
  if (process.platform !== "linux") return { works: false, reason: NEEDS };
  const dir = await mkdtemp(join(tmpdir(), "cord-probe-"));
  try {
    await mkdir(join(dir, "pinned/folder/below"), { recursive: true });
    await runTool(["git", "--version"]);
    await inNamespace(dir, async (mounts) => {
      const { exitCode, output } = await execute(mounts, { argv: ["bash", "-c", PROBE], hiddenPaths: [] });
      if (exitCode !== 0 || output) throw new Error(output.trim());
      await access(join(mounts.outsideDir, "work/new"));
    });
    return { works: true };
  } catch (error) {
    return { works: false, reason: `${NEEDS} ${(error as Error).message}` };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
