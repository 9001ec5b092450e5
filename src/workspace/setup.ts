import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { aborted } from "node:util";
import { type Mounts, withMounts } from "./mounts.ts";
import { runTool } from "./programs.ts";
import { withProxy } from "./proxy.ts";
import { execute, type Outcome } from "./sandbox.ts";
import { type Repository, View } from "./view.ts";
import { survey } from "./written.ts";

const SOCKET = "/run/cord/proxy.sock";
/** Runs in the sandbox: offers the proxy's socket on a loopback port, then runs the command. */
const BRIDGE = `
const net = require("node:net");
const server = net.createServer((client) => require("node:stream").pipeline(client, net.connect("${SOCKET}"), client, () => {}));
server.listen(0, "127.0.0.1", () => {
  const url = "http://127.0.0.1:" + server.address().port;
  const env = { ...process.env, http_proxy: url, https_proxy: url, HTTP_PROXY: url, HTTPS_PROXY: url };
  require("node:child_process").spawn("bash", ["-c", process.argv[1]], { env, stdio: "inherit" })
    .on("exit", (code) => process.exit(code ?? 1));
});`;

interface Setup {
  command: string;
  allowedHosts: string[];
  signal: AbortSignal;
}

class SetupFailed extends Error {}
class SetupStopped extends Error {}

/**
 * Runs the set-up command once, on a commit of the repository's own, so that nothing an agent wrote ever has the network.
 * Gives the folder with its ignored files and its home, or else what went wrong. A failure is tried again next time.
 */
export async function prepare(repository: Repository, setup: Setup): Promise<{ dir?: string; failure?: string }> {
  const pinned = await View.open(repository, undefined);
  const parent = join((await pinned.copy()).home, "setups");
  const key = JSON.stringify([setup.command, setup.allowedHosts, process.version]);
  const building = repository.cache.ensure(parent, key, (draft) => build(pinned, setup, draft));
  try {
    const dir = await Promise.race([building, aborted(setup.signal, building)]);
    setup.signal.throwIfAborted();
    return { dir: dir ?? undefined };
  } catch (error) {
    setup.signal.throwIfAborted();
    if (error instanceof SetupFailed) return { failure: error.message };
    // The node that was running the set-up for everyone was stopped, so this one takes over.
    if (error instanceof SetupStopped) return prepare(repository, setup);
    throw error;
  }
}

function build(pinned: View, setup: Setup, draft: string): Promise<void> {
  return withMounts(pinned, undefined, async (mounts) => {
    const { exitCode, output } = await executeOnline(mounts, setup, pinned.repository.hiddenPaths).catch((error) => {
      throw setup.signal.aborted ? new SetupStopped() : error;
    });
    if (exitCode !== 0) {
      throw new SetupFailed(
        `The set-up command failed with exit code ${exitCode}:\n${output.slice(-4000).toWellFormed()}`,
      );
    }
    const list = join(mounts.dir, "ignored");
    await writeFile(list, (await survey(pinned, mounts)).ignored.join("\0"));
    await mkdir(join(draft, "work"));
    // Read-only folders, such as Go's module cache, could not be evicted.
    const keep = `cd "$1/work"; xargs -0 -r -a "$2" cp -a --parents -t "$3/work" --; cp -a ../home "$3"; chmod -R u+rwX "$3"`;
    await runTool([...mounts.enter, "sh", "-ec", keep, "sh", mounts.dir, list, draft]);
  });
}

function executeOnline(
  mounts: Mounts,
  { command, allowedHosts, signal }: Setup,
  hiddenPaths: string[],
): Promise<Outcome> {
  const extra = ["--ro-bind", join(mounts.dir, "proxy.sock"), SOCKET];
  return withProxy(join(mounts.outsideDir, "proxy.sock"), allowedHosts, () =>
    execute(mounts, { argv: ["node", "-e", BRIDGE, "--", command], hiddenPaths, extra, signal }),
  );
}
