import { Cache } from "./cache.ts";
import { type EditInput, edit, remove, type WriteInput, write } from "./editing.ts";
import { type Incoming, merge, mergeAll, pick, unresolved } from "./merging.ts";
import { type ListInput, list, type ReadInput, read } from "./reading.ts";
import { type Ran, type RunInput, run } from "./running.ts";
import { type SearchInput, search } from "./search.ts";
import type { Blobs, Change, Head, Merged, Source } from "./types.ts";
import { type Repository, View } from "./view.ts";

interface WorkspacesOptions {
  cacheDir: string;
  blobs: Blobs;
  /** Folders that commands must not see even if they are under /usr, such as the database's. */
  hiddenPaths?: string[];
}

export class Workspaces {
  readonly #shared: Omit<Repository, "source">;

  constructor({ cacheDir, blobs, hiddenPaths = [] }: WorkspacesOptions) {
    this.#shared = { cache: new Cache(cacheDir), blobs, hiddenPaths: [cacheDir, ...hiddenPaths] };
  }

  /** Fetches nothing until a file is needed. */
  of(source: Source): Workspace {
    return new Workspace({ source, ...this.#shared });
  }
}

/** A pinned commit and the heads built on it. Text that it returns is bounded, and written for an agent to read. */
export class Workspace {
  readonly #repository: Repository;

  constructor(repository: Repository) {
    this.#repository = repository;
  }

  get source(): Source {
    return this.#repository.source;
  }

  async list(head: Head, input: ListInput = {}): Promise<string> {
    return list(await this.#view(head), input);
  }

  async search(head: Head, input: SearchInput, signal?: AbortSignal): Promise<string> {
    return search(await this.#view(head), input, signal);
  }

  async read(head: Head, input: ReadInput): Promise<string> {
    return read(await this.#view(head), input);
  }

  async write(head: Head, input: WriteInput): Promise<Head> {
    return write(await this.#view(head), input);
  }

  async edit(head: Head, input: EditInput): Promise<Head> {
    return edit(await this.#view(head), input);
  }

  async delete(head: Head, input: { path: string }): Promise<Head> {
    return remove(await this.#view(head), input);
  }

  /** Runs a shell command in the sandbox. The files that it changes make the new head, whatever its exit code. */
  async run(head: Head, input: RunInput): Promise<Ran> {
    return run(await this.#view(head), input);
  }

  /** `label` names whoever made `theirs`. */
  merge(ours: Head, theirs: Head, label: string): Promise<Merged> {
    return merge(this.#repository, ours, theirs, label);
  }

  mergeAll(ours: Head, incoming: Incoming[]): Promise<Merged> {
    return mergeAll(this.#repository, ours, incoming);
  }

  /** Applies the difference between two heads, without taking on their ancestry. */
  async pick(ours: Head, { from, to }: { from: Head; to: Head }, label: string): Promise<Merged> {
    return pick(await this.#view(ours), await this.#view(from), await this.#view(to), label);
  }

  /** The paths in which a merge left markers that are still there. */
  async unresolved(head: Head): Promise<string[]> {
    return unresolved(await this.#view(head));
  }

  /** Every difference from the pinned commit, in order of path. */
  async changes(head: Head): Promise<Change[]> {
    const view = await this.#view(head);
    const changes: Change[] = [];
    for (const path of [...view.snapshot.overlay.keys()].sort()) {
      const content = await view.content(path);
      changes.push(content ? { path, ...content } : { path, deleted: true });
    }
    return changes;
  }

  #view(head: Head): Promise<View> {
    return View.open(this.#repository, head);
  }
}
