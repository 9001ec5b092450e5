// What it costs to start nodes in a large repository: npx tsx bench/workspace.ts
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism, loadavg } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { create } from "tar";
import { Workspaces } from "../src/workspace/workspace.ts";
import { inScratchFolder } from "./processes.ts";

const FILES = 20_000;
const NODES = 20;

const diskKb = (folder: string) => Number.parseInt(spawnSync("du", ["-sk", folder]).stdout.toString(), 10);

async function timed(label: string, work: () => Promise<unknown>) {
  const startedAt = performance.now();
  await work();
  console.log(`${label}: ${Math.round(performance.now() - startedAt)} ms`);
}

await inScratchFolder(async (folder) => {
  for (let file = 0; file < FILES; file++) {
    const parent = join(folder, "top", `part-${file % 200}`);
    mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `${file}.js`), `exports.value = ${file};\n`.repeat(50));
  }
  const saved = new Map<string, Uint8Array>();
  const blobs = {
    async put(bytes: Uint8Array) {
      const hash = createHash("sha256").update(bytes).digest("hex");
      saved.set(hash, bytes);
      return hash;
    },
    get: async (hash: string) => saved.get(hash)!,
  };
  const archive = Buffer.concat(await Readable.from(create({ cwd: folder }, ["top"])).toArray());
  const cacheDir = join(folder, "cache");
  const workspace = new Workspaces({ cacheDir, blobs }).of({
    key: "large",
    archive: async () => Readable.from(archive),
  });

  const write = (node: number) => workspace.write(undefined, { path: `node-${node}.txt`, content: `${node}\n` });
  async function writeAndRun(node: number, seconds = 0) {
    const { head } = await workspace.run(await write(node), {
      command: `cat node-*.txt > built.txt; sleep ${seconds}`,
    });
    assert.equal(await workspace.read(head, { path: "built.txt" }), `1\t${node}`);
  }
  const inParallel = (work: (node: number) => Promise<unknown>) =>
    Promise.all(Array.from({ length: NODES }, (_, node) => work(node)));

  console.log(`${FILES} files, ${availableParallelism()} cores, load ${loadavg()[0]}, Node ${process.version}`);
  await timed("Unpacking", () => workspace.list(undefined));
  const sharedKb = diskKb(cacheDir);
  await timed(`${NODES} nodes write`, () => inParallel(write));
  await timed("One node writes and runs", () => writeAndRun(0));
  await timed(`${NODES} nodes write and run`, () => inParallel(writeAndRun));
  const savedBytes = [...saved.values()].reduce((sum, bytes) => sum + bytes.length, 0);

  // Untimed, with commands that linger, so that all of them are running when the disk is looked at.
  let peakKb = 0;
  const sampling = setInterval(() => (peakKb = Math.max(peakKb, diskKb(join(cacheDir, "scratch")))), 500);
  await inParallel((node) => writeAndRun(node, 5)).finally(() => clearInterval(sampling));
  console.log(
    `Shared copy: ${sharedKb} KB. While all run: +${peakKb} KB. Afterwards: +${diskKb(cacheDir) - sharedKb} KB.`,
  );
  console.log(`Saved for all of the timed work: ${savedBytes} bytes`);
});
