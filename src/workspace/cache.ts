import { createHash, randomUUID } from "node:crypto";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { LRUCache } from "lru-cache";
import { limits } from "./limits.ts";
import { runTool } from "./programs.ts";
import { type Source, WorkspaceError } from "./types.ts";
import { type Listing, unpack } from "./unpack.ts";

const HOUR_MS = 3_600_000;

/** A pinned commit on disk. It is shared, and never written again. */
export interface Copy {
  /** Holds the files, and whatever else is derived from this commit. It is evicted as a whole. */
  home: string;
  filesDir: string;
  listing: Listing;
}

/** Folders that appear whole or not at all, so any number of processes can share them and die at any time. */
export class Cache {
  readonly #copiesDir: string;
  readonly #scratchDir: string;
  readonly #building = new Map<string, Promise<void>>();
  /** Spares downloading a repository that is too large at every call. */
  readonly #refusals = new LRUCache<string, WorkspaceError>({ max: 100 });
  readonly #listings = new LRUCache<string, Listing>({
    max: limits.copies,
    ttl: 60_000,
    ttlAutopurge: true,
    fetchMethod: async (home) => new Map(JSON.parse(await readFile(join(home, "listing.json"), "utf8"))),
  });

  constructor(dir: string) {
    this.#copiesDir = resolve(dir, "copies");
    this.#scratchDir = resolve(dir, "scratch");
  }

  async copy(source: Source): Promise<Copy> {
    const refusal = this.#refusals.get(source.key);
    if (refusal) throw refusal;
    const home = await this.ensure(this.#copiesDir, source.key, async (draft) => {
      await this.#evict();
      const listing = await unpack(await source.archive(), join(draft, "files")).catch((error) => {
        if (error instanceof WorkspaceError) this.#refusals.set(source.key, error);
        throw error;
      });
      await writeFile(join(draft, "listing.json"), JSON.stringify([...listing]));
    });
    return { home, filesDir: join(home, "files"), listing: await this.#listings.forceFetch(home) };
  }

  /** Returns the folder for `key` in `parent`, building it if it is missing, and marks it as used. */
  async ensure(parent: string, key: string, build: (draft: string) => Promise<void>): Promise<string> {
    const dir = join(parent, createHash("sha256").update(key).digest("hex").slice(0, 32));
    const building = this.#building.get(dir) ?? this.#build(parent, dir, build);
    this.#building.set(dir, building);
    await building.finally(() => this.#building.delete(dir));
    return dir;
  }

  async withScratch<T>(use: (dir: string) => Promise<T>): Promise<T> {
    await mkdir(this.#scratchDir, { recursive: true, mode: 0o700 });
    const dir = await mkdtemp(join(this.#scratchDir, "work-"));
    return use(dir).finally(() => remove(dir));
  }

  async #build(parent: string, dir: string, build: (draft: string) => Promise<void>): Promise<void> {
    if (await touch(dir)) return;
    await this.withScratch(async (draft) => {
      await build(draft);
      // Otherwise a power cut could leave the folder in place with its files empty.
      await runTool(["sync", "-f", draft]);
      await mkdir(parent, { recursive: true, mode: 0o700 });
      await rename(draft, dir).catch(async (error) => {
        const anotherProcessWon = await touch(dir);
        if (!anotherProcessWon) throw error;
      });
    });
  }

  async #evict(): Promise<void> {
    for (const dir of await idle(this.#scratchDir, 0)) await remove(dir);
    for (const dir of await idle(this.#copiesDir, limits.copies - 1)) {
      const doomed = join(this.#scratchDir, randomUUID());
      await rename(dir, doomed).catch(ignoreMissing);
      await remove(doomed);
    }
  }
}

/** The folders in `parent` that have not been used for an hour, apart from the `keep` most recently used. */
async function idle(parent: string, keep: number): Promise<string[]> {
  const folders = [];
  for (const name of (await readdir(parent).catch(ignoreMissing)) ?? []) {
    const dir = join(parent, name);
    const stats = await stat(dir).catch(ignoreMissing);
    if (stats) folders.push({ dir, idleMs: Date.now() - stats.mtimeMs });
  }
  const older = folders.sort((a, b) => a.idleMs - b.idleMs).slice(keep);
  return older.filter(({ idleMs }) => idleMs > HOUR_MS).map(({ dir }) => dir);
}

async function touch(dir: string): Promise<boolean | undefined> {
  return utimes(dir, new Date(), new Date()).then(() => true, ignoreMissing);
}

function remove(dir: string): Promise<void> {
  return rm(dir, { recursive: true, force: true });
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}
