import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { onTestFinished, vi } from "vitest";
import { limits } from "../../src/workspace/limits.ts";
import { Workspaces } from "../../src/workspace/workspace.ts";

export type Files = Record<string, string | Buffer | { link: string } | { script: string }>;

export function header(fields) {
  const block = Buffer.alloc(512);
  new Header({ mode: 0o644, type: "File", mtime: new Date(0), ...fields }).encode(block);
  return block;
}

export function tarOf(files: Files) {
  const blocks = Object.entries(files).flatMap(([name, file]: [string, any]) => {
    const path = `top/${name}`;
    if (file.constructor === Object && file.link)
      return [header({ path, type: "SymbolicLink", linkpath: file.link, size: 0 })];
    const bytes = Buffer.from(file.script ?? file);
    const mode = file.script ? 0o755 : 0o644;
    return [header({ path, mode, size: bytes.length }), bytes, Buffer.alloc(-bytes.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export function temporaryDir() {
  const dir = mkdtempSync(join(tmpdir(), "cord-workspace-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export function withLimits(lower: Partial<typeof limits>) {
  const usual = { ...limits };
  Object.assign(limits, lower);
  onTestFinished(() => void Object.assign(limits, usual));
}

export function repository(files: Files) {
  const stored = new Map();
  const blobs = {
    async put(bytes) {
      const hash = createHash("sha256").update(bytes).digest("hex");
      stored.set(hash, bytes);
      return hash;
    },
    get: async (hash) => stored.get(hash),
  };
  const cacheDir = temporaryDir();
  const source = { key: "repository@commit", archive: vi.fn(async () => Readable.from([gzipSync(tarOf(files))])) };
  const workspaces = new Workspaces({ cacheDir, blobs });
  const workspace = workspaces.of(source);
  return {
    workspace,
    workspaces,
    source,
    blobs,
    cacheDir,
    write: (head, path, content) => workspace.write(head, { path, content }),
    /** The changes at a head as text, with null for a deleted file. */
    async diff(head) {
      const changes = await workspace.changes(head);
      return Object.fromEntries(changes.map((each) => [each.path, each.deleted ? null : each.bytes.toString()]));
    },
  };
}
