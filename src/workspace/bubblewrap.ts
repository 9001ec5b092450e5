import { readdir, realpath, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Mounts } from "./mounts.ts";
import { isWithin } from "./view.ts";

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/** The parts of /etc that toolchains need. The rest may hold secrets. */
const TOOLCHAIN_SETTINGS = /^(alternatives|fonts|java.*|ld\.so\..*|localtime|os-release|protocols|python3.*|services)$/;
const CERTIFICATES = ["/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust"];
const LOCAL_DATA = ["/usr/etc", "/usr/src", "/usr/local/etc", "/usr/local/var"];
const OWN_ETC = {
  passwd: "cord:x:1000:1000::/home/cord:/bin/bash\n",
  group: "cord:x:1000:\n",
  hosts: "127.0.0.1 localhost sandbox\n::1 localhost\n",
};
const NODE = "/run/cord/node";

/** Where the sandbox's own processes are listed. No host has this path, so it cannot be mistaken for the host's list. */
export const PROCESS_LIST = "/run/cord/proc";

const ENVIRONMENT = {
  PATH: `${NODE}/bin:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin:/usr/local/go/bin`,
  HOME: "/home/cord",
  LANG: "C.UTF-8",
  CI: "true",
  NO_COLOR: "1",
};

/** Everything that a command can see. It starts from nothing: no files, network, processes or privileges. */
export async function confinement({ dir }: Mounts, hiddenPaths: string[], extra: string[]): Promise<string[]> {
  const settings = (await readdir("/etc")).filter((name) => TOOLCHAIN_SETTINGS.test(name));
  const visible = [...SYSTEM, ...CERTIFICATES, ...settings.map((name) => `/etc/${name}`)];
  for (const [name, content] of Object.entries(OWN_ETC)) await writeFile(join(dir, name), content);
  return [
    ["--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--uid", "1000", "--gid", "1000"],
    ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox", "--clearenv"],
    Object.entries(ENVIRONMENT).flatMap(([name, value]) => ["--setenv", name, value]),
    visible.flatMap((path) => ["--ro-bind-try", path, path]),
    await hiding(hiddenPaths),
    Object.keys(OWN_ETC).flatMap((name) => ["--ro-bind", join(dir, name), `/etc/${name}`]),
    runningNode(),
    ["--proc", "/proc", "--proc", PROCESS_LIST, "--dev", "/dev"],
    ["--bind", join(dir, "work"), "/work", "--bind", join(dir, "home"), ENVIRONMENT.HOME],
    ["--bind", join(dir, "memory/tmp"), "/tmp", "--bind", join(dir, "memory/shm"), "/dev/shm"],
    extra,
    ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/work"],
  ].flat();
}

let nodeLibraries: string[] | undefined;

function loadedLibraries(): string[] {
  const report = Object.assign(process.report, { excludeNetwork: true }).getReport();
  return (report as { sharedObjects: string[] }).sharedObjects;
}

/** Node may be installed in a home folder, so only its own files are shown, with any libraries that it keeps there. */
function runningNode(): string[] {
  const prefix = join(process.execPath, "../..");
  nodeLibraries ??= loadedLibraries()
    .map((path) => relative(prefix, path))
    .filter((path) => /^lib\/[^/]+$/.test(path));
  return [
    ["--ro-bind", process.execPath, `${NODE}/bin/node`],
    ...["lib/node_modules/npm", "include/node", ...nodeLibraries].map((path) => [
      "--ro-bind-try",
      join(prefix, path),
      `${NODE}/${path}`,
    ]),
    ...["npm", "npx"].map((name) => ["--symlink", `../lib/node_modules/npm/bin/${name}-cli.js`, `${NODE}/bin/${name}`]),
  ].flat();
}

async function hiding(paths: string[]): Promise<string[]> {
  const cord = fileURLToPath(new URL("../..", import.meta.url));
  const wanted = [...paths, ...LOCAL_DATA, cord, process.cwd(), homedir()];
  const real = await Promise.all(wanted.map((path) => realpath(path).catch(() => "")));
  const exposed = [...new Set(real)].filter((path) => SYSTEM.some((dir) => path.startsWith(`${dir}/`)));
  const args = [];
  for (const path of exposed) {
    if (exposed.some((other) => other !== path && isWithin(path, other))) continue;
    const isFolder = (await stat(path)).isDirectory();
    args.push(...(isFolder ? ["--tmpfs", path, "--remount-ro", path] : ["--ro-bind", "/dev/null", path]));
  }
  return args;
}
