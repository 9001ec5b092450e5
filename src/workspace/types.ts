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
