import { mkdir, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline as chain, Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { extract, type ReadEntry } from "tar";
import { limits, megabytes } from "./limits.ts";
import { EXECUTABLE, FILE, type Mode, SYMLINK, WorkspaceError } from "./types.ts";

export type Listing = Map<string, { mode: Mode; sizeBytes: number }>;

export function isGitPath(path: string): boolean {
  return /(^|\/)\.git(\/|$)/i.test(path);
}

/** Unpacks a repository's archive into `dir`. Limits are checked on each header, before its file is written. */
export async function unpack(archive: NodeJS.ReadableStream, dir: string): Promise<Listing> {
  const listing: Listing = new Map();
  const links = new Map<string, string>();
  const refusal = new AbortController();
  let entries = 0;
  let totalBytes = 0;

  function admit(entry: ReadEntry): boolean {
    totalBytes += entry.size;
    if (++entries > limits.repositoryFiles) refusal.abort(tooLarge(`${limits.repositoryFiles} files and folders`));
    if (totalBytes > limits.repositoryBytes) refusal.abort(tooLarge(megabytes(limits.repositoryBytes)));
    const parts = entry.path.split("/").slice(1);
    const path = parts.join("/");
    if (refusal.signal.aborted || !path || isGitPath(path)) return false;
    if (parts.some((part) => ["", ".", ".."].includes(part))) return false;
    if (entry.type === "SymbolicLink" && entry.linkpath) {
      links.set(path, entry.linkpath);
      listing.set(path, { mode: SYMLINK, sizeBytes: Buffer.byteLength(entry.linkpath) });
    }
    if (entry.type !== "File") return false;
    const isExecutable = (entry.mode ?? 0) & 0o100;
    entry.mode = isExecutable ? 0o755 : 0o644;
    listing.set(path, { mode: isExecutable ? EXECUTABLE : FILE, sizeBytes: entry.size });
    return true;
  }

  await mkdir(dir);
  const files = extract({
    cwd: dir,
    strip: 1,
    strict: true,
    sync: true,
    preserveOwner: false,
    filter: (_, entry) => admit(entry as ReadEntry),
  });
  let isWhole = false;
  files.on("eof", () => {
    isWhole = true;
  });

  // tar would hoard whatever follows its end marker, and does not count what it skips.
  async function* untilEnd(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let streamedBytes = 0;
    for await (const chunk of chunks) {
      streamedBytes += chunk.length;
      if (streamedBytes > 2 * limits.repositoryBytes) throw tooLarge(megabytes(limits.repositoryBytes));
      if (!isWhole) yield chunk;
    }
  }

  const tar = Readable.from(untilEnd(gunzipped(Readable.from(archive))), { objectMode: false });
  await pipeline(tar, files, { signal: refusal.signal }).catch((error) => {
    refusal.signal.throwIfAborted();
    throw error;
  });
  refusal.signal.throwIfAborted();
  if (!isWhole) throw new Error("The repository's archive was cut short.");
  // Symlinks come last, after every folder, so that nothing is ever written through one.
  for (const path of links.keys()) await mkdir(dirname(join(dir, path)), { recursive: true });
  for (const [path, target] of links) await symlink(target, join(dir, path));
  return listing;
}

/** A tar archive starts with a name, and never with gzip's first byte. */
async function* gunzipped(archive: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const chunks = archive[Symbol.asyncIterator]();
  const first = await chunks.next();
  async function* all(): AsyncGenerator<Buffer> {
    if (!first.done) yield first.value;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  yield* first.value?.[0] === 0x1f ? chain(all(), createGunzip({ chunkSize: 65_536 }), () => {}) : all();
}

function tooLarge(limit: string): WorkspaceError {
  return new WorkspaceError(`The repository is over the limit of ${limit}, so its files cannot be used.`);
}
