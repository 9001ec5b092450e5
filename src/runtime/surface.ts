import type { IncomingMessage, ServerResponse } from "node:http";
import type { StoredEvent } from "../store/events.ts";
import type { Tree } from "../tree/tree.ts";
import type { Repository, Setup } from "../tree/types.ts";
import type { Defaults } from "./defaults.ts";
import type { Env } from "./env.ts";
import type { Handler } from "./jobs.ts";
import type { Runtime } from "./runtime.ts";
import type { ToolSource } from "./tool.ts";

export type { StoredEvent };

/** One outside world, as the runtime sees it. */
export interface Surface {
  name: string;
  /** Turns a stored event into commands. It may run twice, so its commands and posts carry keys. */
  onEvent?(event: StoredEvent, signal: AbortSignal): Promise<void>;
  /** Each runs as the job kind `NAME.KEY`. `mirror` is enqueued with a tree's id whenever a tree shown here changes. */
  jobs?: Record<string, Handler>;
  /** A tar archive of a repository that this surface hosts, with everything inside one top-level folder. */
  archive?(repository: Repository, treeId: string): Promise<NodeJS.ReadableStream>;
  tools?: ToolSource;
  /** Asked when a tree starts in a repository elsewhere. A value adds this surface to that tree's `setup.surfaces`. */
  follow?(repository: Repository): unknown;
  /** Where people can see a tree on this surface. */
  urlOf?(tree: Tree): string | undefined;
}

export type Origin = Pick<Setup, "place" | "starter" | "surfaces">;

/** What a surface with repositories does for one without. Throws `Refusal` with a message for the person. */
export interface RepositoryHost {
  isPrivate(repository: string): Promise<boolean>;
  /** The pinned commit and the repository's settings, for a read-only tree that does not show on the host. */
  prepare(repository: string, origin: Origin): Promise<{ setup: Setup; repository: Repository }>;
  /** Opens a labelled issue and starts its tree, shown on `origin.surfaces` too. One key gives one of each. */
  startWithIssue(repository: string, request: Origin & { goal: string; key: string }): Promise<Tree>;
}

/** Thrown by an event handler or a post that certainly had no effect, and can be tried again at `until`. */
export class Deferred extends Error {
  constructor(readonly until: number) {
    super("Deferred");
  }
}

/** What the server gives each surface. */
export interface Services {
  runtime: Runtime;
  defaults: Defaults;
  env: Env;
  /** Every difference between one of a tree's snapshots and its pinned commit. */
  changesOf(tree: Tree, head: string): Promise<FileChange[]>;
  /** Replaces the network, for a simulation. */
  fetch?: typeof fetch;
}

export type FileChange =
  { path: string; deleted: true } | { path: string; deleted?: undefined; mode: string; bytes: Buffer };

/** A surface that the server listens for. */
export interface ServedSurface extends Surface {
  /** Returns whether the request was this surface's. */
  route?(request: IncomingMessage, response: ServerResponse): boolean | Promise<boolean>;
  /** Called once the server is listening and jobs are running. */
  start?(): Promise<void>;
  stop?(): Promise<void>;
}
