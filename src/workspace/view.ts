import { mkdir, readFile, readlink, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Cache, Copy } from "./cache.ts";
import { limits, megabytes } from "./limits.ts";
import { loadSnapshot, type Snapshot, saveSnapshot } from "./snapshots.ts";
import {
  type Blobs,
  type Content,
  EXECUTABLE,
  type Head,
  type Mode,
  type Source,
  SYMLINK,
  WorkspaceError,
} from "./types.ts";

export interface Repository {
  source: Source;
  cache: Cache;
  blobs: Blobs;
  hiddenPaths: string[];
}

/** The files at one head, for the length of one operation. The pinned commit is fetched only if it is needed. */
export class View {
  #copy: Promise<Copy> | undefined;

  constructor(
    readonly repository: Repository,
    readonly head: Head,
    readonly snapshot: Snapshot,
  ) {}

  static async open(repository: Repository, head: Head): Promise<View> {
    return new View(repository, head, await loadSnapshot(repository.blobs, head));
  }

  copy(): Promise<Copy> {
    this.#copy ??= this.repository.cache.copy(this.repository.source);
    return this.#copy;
  }

  async stat(path: string): Promise<{ mode: Mode; sizeBytes: number } | undefined> {
    const { overlay } = this.snapshot;
    return overlay.has(path) ? (overlay.get(path) ?? undefined) : (await this.copy()).listing.get(path);
  }

  /** The file at `path`, or every file below it, in order. The root is "". */
  async pathsAt(path: string): Promise<string[]> {
    const { overlay } = this.snapshot;
    const all = new Set([...(await this.copy()).listing.keys(), ...overlay.keys()]);
    return [...all].filter((each) => isWithin(each, path) && overlay.get(each) !== null).sort();
  }

  async content(path: string): Promise<Content | undefined> {
    const entry = this.snapshot.overlay.get(path);
    if (entry === undefined) return this.#pinned(path);
    return entry ? { mode: entry.mode, bytes: Buffer.from(await this.repository.blobs.get(entry.blob)) } : undefined;
  }

  async writeOut(paths: Iterable<string>, dir: string): Promise<void> {
    for (const path of paths) {
      const content = await this.content(path);
      if (!content) continue;
      const onDisk = join(dir, path);
      await mkdir(dirname(onDisk), { recursive: true });
      if (content.mode === SYMLINK) await symlink(content.bytes, onDisk);
      else await writeFile(onDisk, content.bytes, { mode: content.mode === EXECUTABLE ? 0o755 : 0o644, flag: "wx" });
    }
  }

  /** Changes or deletes a file in this view. A file that is back as it was pinned leaves the overlay. */
  async set(path: string, content: Content | undefined): Promise<void> {
    const { overlay } = this.snapshot;
    const sizeBytes = content?.bytes.length;
    checkFileSize(path, sizeBytes ?? 0);
    const pinned = (await this.copy()).listing.get(path);
    if (pinned?.sizeBytes === sizeBytes && isSame(await this.#pinned(path), content)) overlay.delete(path);
    else if (!content) overlay.set(path, null);
    else {
      const blob = await this.repository.blobs.put(content.bytes);
      overlay.set(path, { blob, mode: content.mode, sizeBytes: content.bytes.length });
    }
  }

  /** Saves this view as a new head that descends from its own, and from `merged`. */
  save(merged?: View): Promise<string> {
    const parents = [this.head, merged?.head].filter((head) => head !== undefined);
    const depth = 1 + Math.max(this.snapshot.depth, merged?.snapshot.depth ?? 0);
    return saveSnapshot(this.repository.blobs, { ...this.snapshot, parents, depth });
  }

  async #pinned(path: string): Promise<Content | undefined> {
    const { listing, filesDir } = await this.copy();
    const file = listing.get(path);
    if (!file) return undefined;
    checkFileSize(path, file.sizeBytes);
    const onDisk = join(filesDir, path);
    return { mode: file.mode, bytes: await (file.mode === SYMLINK ? readlink(onDisk, "buffer") : readFile(onDisk)) };
  }
}

export function checkFileSize(path: string, sizeBytes: number): void {
  if (sizeBytes <= limits.fileBytes) return;
  const limit = megabytes(limits.fileBytes);
  throw new WorkspaceError(`${path} is ${megabytes(sizeBytes)}. Files over ${limit} cannot be read or changed.`);
}

export function isSame(a: Content | undefined, b: Content | undefined): boolean {
  return a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b;
}

export function isBinary(bytes: Buffer): boolean {
  return bytes.includes(0);
}

export function isWithin(path: string, folder: string): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`);
}

/** "a/b/c" gives "a" and "a/b". */
export function foldersOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map((slash) => path.slice(0, slash.index));
}
