import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { detectSandbox } from "../../src/workspace/detect.ts";
import { Workspaces } from "../../src/workspace/workspace.ts";
import { repository, tarOf, temporaryDir, withLimits } from "./fixture.ts";

const sandbox = await detectSandbox();

const files = {
  ".gitignore": "node_modules/\n*.log\n",
  ".github/workflows/ci.yml": "on: push\n",
  "kept.log": "tracked\n",
  "src/a": "a\n",
  "src/deep/b": "b\n",
  "old/c": "c\n",
  tool: { script: "echo tool\n" },
};

function project() {
  const fixture = repository(files);
  return {
    ...fixture,
    run: (command, more = {}, head = undefined) => fixture.workspace.run(head, { command, ...more }),
  };
}

async function server(address: object = { port: 0, host: "127.0.0.1" }) {
  const requests: unknown[] = [];
  const http = createServer((request, response) => response.end(`reply ${requests.push(request.url)}`));
  await once(http.listen(address), "listening");
  onTestFinished(() => void http.close());
  return { requests, host: `127.0.0.1:${(http.address() as any).port}` };
}

/** A process that only waits, and that can be recognised from outside the sandbox. */
function sleeper() {
  const name = `sleeper-${randomUUID()}`;
  const commandLine = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    } catch {
      return "";
    }
  };
  const isAlive = () => readdirSync("/proc").some((pid) => /^\d+$/.test(pid) && commandLine(pid).startsWith(name));
  return { command: `(exec -a ${name} sleep 60)`, isAlive };
}

test("a machine without the programs has no sandbox, and says why", async () => {
  vi.stubEnv("PATH", temporaryDir());
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await detectSandbox()).toEqual({ works: false, reason: expect.stringContaining("bubblewrap") });
  await expect(project().run("true")).rejects.toThrow();
});

test("nor has one that may make a namespace but not enter it", async () => {
  const programs = temporaryDir();
  writeFileSync(join(programs, "nsenter"), "#!/bin/sh\necho 'Not permitted' >&2; exit 1", { mode: 0o755 });
  vi.stubEnv("PATH", `${programs}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await detectSandbox()).toMatchObject({ works: false });
});

describe("in the sandbox", { timeout: 30_000 }, () => {
  beforeEach(({ skip }) => {
    if (sandbox.works) return;
    if (process.env.CORD_TEST_REQUIRE === "1") throw new Error(sandbox.reason);
    skip(sandbox.reason);
  });

  test("a command sees the node's own files", async () => {
    const { workspace, write, run } = project();
    let head: any = await write(undefined, "src/new", "new\n");
    for (const path of ["src/a", "old/c"]) head = await workspace.delete(head, { path });
    const ran = await run("ls . src; ./tool >&2; node -p 6*7; exit 3", {}, head);
    expect(ran).toEqual({ head, exitCode: 3, output: ".:\nkept.log\nsrc\ntool\n\nsrc:\ndeep\nnew\ntool\n42\n" });
  });

  test("what it changes becomes the node's, ignored files aside, and nobody else's", async () => {
    const { workspace, run, diff } = project();
    const { head } = await run(`
      echo more >> kept.log; echo x > new.log; mkdir node_modules; echo x > node_modules/x; git init -q; mkfifo pipe
      chmod -x tool; ln -s src/a link; printf '\\0\\1' > ':(odd) name'; touch .gitignore
      rm -r src; mkdir src; echo again > src/a; rm -r old; echo file > old`);
    expect(await diff(head)).toEqual({
      ":(odd) name": "\0\x01",
      "kept.log": "tracked\nmore\n",
      link: "src/a",
      old: "file\n",
      "old/c": null,
      "src/a": "again\n",
      "src/deep/b": null,
      tool: "echo tool\n",
    });
    const modes = Object.fromEntries((await workspace.changes(head)).map((each: any) => [each.path, each.mode]));
    expect(modes).toMatchObject({ link: "120000", tool: "100644" });
    expect((await run("cat link old", {}, head as any)).output).toBe("again\nfile\n");
    expect((await run("cat src/a kept.log")).output).toBe("a\ntracked\n");
  });

  test.each(["echo x > .github/workflows/ci.yml", "echo x > .github/CORD.yml", "rm -r .github; ln -s src .github"])(
    "protected files are put back after `%s`",
    async (command) => {
      const { run, diff } = project();
      const { head, output } = await run(`${command}; echo ok > ok`);
      expect(output).toMatch(/Undone: \.github.* cannot be changed/);
      expect(await diff(head)).toEqual({ ok: "ok\n" });
    },
  );

  test("the host's files, environment and sockets are out of reach", async () => {
    const { run, cacheDir, workspace } = project();
    const dir = temporaryDir();
    writeFileSync(join(dir, "secret"), "hunter2");
    vi.stubEnv("CORD_FAKE_SECRET", "hunter2");
    onTestFinished(() => void vi.unstubAllEnvs());
    const [tcp, unix] = [await server(), await server({ path: join(dir, "socket") })];
    const { output, head } = await run(
      `cat ${dir}/secret; env; cat /proc/1/environ; ls ${cacheDir}; ln -s ${dir}/secret link
      for dir in / /usr /etc /dev; do test -w $dir && echo writable; done
      echo > /dev/tcp/${tcp.host.replace(":", "/")} && echo connected; test -e ${dir}/socket && echo connected`,
      { allowedHosts: [tcp.host] },
    );
    expect(output).not.toMatch(/hunter2|copies|writable|connected/);
    expect([...tcp.requests, ...unix.requests]).toEqual([]);
    await expect(workspace.read(head, { path: "link" })).rejects.toThrow("leaves the repository");
  });

  test("a folder under /usr can be hidden", async () => {
    const { cacheDir, blobs, source, run } = project();
    const hiding = new Workspaces({ cacheDir, blobs, hiddenPaths: ["/usr/share", "/usr/share/doc"] }).of(source);
    expect((await run("ls /usr/share")).output).not.toBe("");
    expect(await hiding.run(undefined, { command: "ls /usr/share" })).toMatchObject({ output: "", exitCode: 0 });
  });

  test.each([
    [{ commandMs: 100 }, "sleep 60", "ran for over"],
    [{ commandThreads: 10 }, "for i in {1..12}; do sleep 60 & done; wait", "over 10 processes"],
    [{ commandMemoryBytes: 2 ** 25 }, "node -e 'b = Buffer.alloc(2**26, 1); setTimeout(Date, 6e4)'", "32 MB of memory"],
    [{ commandDiskBytes: 2 ** 20 }, "head -c 2M /dev/zero > /tmp/big", "No space left"],
    [{ commandOutputBytes: 20 }, "seq 100000", /^1\n2\n.*bytes left out.*100000\n$/s],
    [{ changedFiles: 2 }, "touch a b c", "None of the command's changes were kept"],
    [{ surveyMs: 300 }, "rm .gitignore; mkfifo .gitignore; touch a", "None of the command's changes were kept"],
  ])("the limit %j holds", async (limit, command, message) => {
    withLimits(limit);
    expect(await project().run(command)).toMatchObject({ head: undefined, output: expect.stringMatching(message) });
  });

  test("no process outlives its command, or an abort", async () => {
    const { run, cacheDir } = project();
    const { command, isAlive } = sleeper();
    await run(`${command} & sleep 0.05`);
    expect(isAlive()).toBe(false);
    const stop = new AbortController();
    const running = run(command, { signal: stop.signal });
    await expect.poll(isAlive, { timeout: 20_000 }).toBe(true);
    stop.abort(new Error("cancelled"));
    await expect(running).rejects.toThrow("cancelled");
    expect(isAlive()).toBe(false);
    expect(readdirSync(join(cacheDir, "scratch"))).toEqual([]);
  });

  test("no process outlives Cord", async () => {
    const { command, isAlive } = sleeper();
    const script = `
      import { Readable } from "node:stream";
      import { Workspaces } from "./src/workspace/workspace.ts";
      const archive = async () => Readable.from([Buffer.from("${tarOf({ a: "" }).toString("hex")}", "hex")]);
      await new Workspaces({ cacheDir: "${temporaryDir()}" }).of({ key: "", archive }).run(undefined, { command: "${command}" });`;
    const args = ["--import=tsx", "--input-type=module", "-e", script];
    const cord = spawn(process.execPath, args, { env: { PATH: process.env.PATH } });
    onTestFinished(() => void cord.kill("SIGKILL"));
    await expect.poll(isAlive, { timeout: 20_000 }).toBe(true);
    cord.kill("SIGKILL");
    await expect.poll(isAlive, { timeout: 5000 }).toBe(false);
  });

  test("set-up runs once, reaches only the allowed hosts, and leaves only ignored files and its home", async () => {
    const { run, write } = project();
    const [allowed, other] = [await server(), await server()];
    const get = (host, flags = "") => `curl -s ${flags} http://${host}/`;
    const setup = `mkdir node_modules; cat src/a > ~/saw; echo dirty > src/deep/b
      { ${get(allowed.host)}; ${get(allowed.host, "-p")}; ${get(other.host)}; } > node_modules/got
      ${get(other.host, "-p")}; ${get(other.host, "--noproxy '*'")}; true`;
    const head: any = await write(undefined, "src/a", "the agent's");
    const command = `cat node_modules/got ~/saw src/deep/b; echo spoilt > node_modules/got; ${get(allowed.host)}`;
    const once = () => run(command, { setup, allowedHosts: [allowed.host] }, head);
    for (const ran of [...(await Promise.all([once(), once()])), await once()]) {
      expect(ran).toMatchObject({ head, output: "reply 1reply 2The operator has not allowed this host.\na\nb\n" });
    }
    expect([allowed.requests.length, other.requests.length]).toEqual([2, 0]);
  });

  test("set-up runs on the commit that it is given, and the command on the pinned one", async () => {
    const setupOn = repository({ ...files, tool: { script: "echo first commit\n" } }).source;
    const options = { setup: "./tool > setup.log", setupOn: { ...setupOn, key: "repository@first" } };
    expect((await project().run("cat setup.log; ./tool", options)).output).toBe("first commit\ntool\n");
  });

  test("a failed set-up is reported beside the command's output", async () => {
    const { output } = await project().run("echo ran", { setup: "echo broken; exit 2" });
    expect(output).toBe("ran\n\n[The set-up command failed with exit code 2:\nbroken\n]");
  });

  test("stopping the node that runs the set-up does not stop the others", async () => {
    const { run } = project();
    const { command, isAlive } = sleeper();
    const setup = `${command} & sleep 0.5; echo done > setup.log`;
    const stop = new AbortController();
    const first = run("true", { setup, signal: stop.signal }).catch(() => {});
    await expect.poll(isAlive, { timeout: 20_000, interval: 10 }).toBe(true);
    const second = run("cat setup.log", { setup });
    stop.abort();
    await first;
    expect((await second).output).toBe("done\n");
  });
});
