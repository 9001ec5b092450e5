import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mounting } from "./mounts.ts";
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
    const enter = mounting(dir, '{ git --version; nsenter --version; } > /dev/null; exec "$@"');
    const { exitCode, output } = await execute({ dir, enter }, { argv: ["bash", "-c", PROBE], hiddenPaths: [] });
    if (exitCode !== 0 || output) throw new Error(output.trim());
    return { works: true };
  } catch (error) {
    return { works: false, reason: `${NEEDS} ${(error as Error).message}` };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
