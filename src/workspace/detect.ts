import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { create } from "tar";
import { Workspaces } from "./workspace.ts";

const NEEDS = "Commands need Linux 6.6 or later with user namespaces allowed, bubblewrap 0.8 or later, git and bash.";

/** Runs a real command in a tiny repository, the same way that an agent's would run. */
export async function detectSandbox(): Promise<{ works: true } | { works: false; reason: string }> {
  if (process.platform !== "linux") return { works: false, reason: NEEDS };
  const dir = await mkdtemp(join(tmpdir(), "cord-probe-"));
  try {
    await mkdir(join(dir, "top/folder"), { recursive: true });
    await writeFile(join(dir, "top/folder/file"), "");
    const blobs = { put: async () => "", get: async () => new Uint8Array() };
    const source = { key: "probe", archive: async () => Readable.from(create({ cwd: dir }, ["top"])) };
    const workspace = new Workspaces({ cacheDir: dir, blobs }).of(source);
    // Making a folder again is what overlayfs cannot do on an older kernel's tmpfs.
    const { exitCode, output } = await workspace.run(undefined, {
      command: "rm -r folder && mkdir folder && touch new",
    });
    if (exitCode !== 0 || output) throw new Error(output.trim());
    return { works: true };
  } catch (error) {
    return { works: false, reason: `${NEEDS} ${(error as Error).message}` };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
