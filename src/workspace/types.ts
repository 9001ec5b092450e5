/** Content-addressed bytes that outlive the process. */
export interface Blobs {
  put(bytes: Uint8Array): Promise<string>;
  get(hash: string): Promise<Uint8Array>;
}

/** One commit of one repository. */
export interface Source {
  /** Names the content for good, such as a repository's id and a commit. Equal keys share one copy on disk. */
  key: string;
  /** A tar archive, gzipped or not, with everything inside one top-level folder. Called on first use only. */
  archive(): Promise<NodeJS.ReadableStream>;
}

/** A mistake that the agent can correct. The message says how. */
export class WorkspaceError extends Error {}

/** The hash of a snapshot in `Blobs`, or `undefined` for the untouched commit. */
export type Head = string | undefined;

/** Git's modes: a plain file, an executable, a symlink. */
export const FILE = "100644";
export const EXECUTABLE = "100755";
export const SYMLINK = "120000";
export type Mode = typeof FILE | typeof EXECUTABLE | typeof SYMLINK;

/** A symlink's bytes are its target. */
export interface Content {
  mode: Mode;
  bytes: Buffer;
}

export type Change = ({ path: string; deleted?: undefined } & Content) | { path: string; deleted: true };

export interface Merged {
  head: Head;
  /** A sentence for each conflict, naming the path. */
  conflicts: string[];
}
