const MB = 1024 * 1024;

export const limits = {
  repositoryBytes: 1024 * MB,
  repositoryFiles: 200_000,
  /** The largest file that can be read, changed or merged. */
  fileBytes: 10 * MB,
  changedFiles: 2000,
  changedBytes: 50 * MB,
  /** Repositories kept on disk. One that was used in the last hour is never evicted. */
  copies: 16,

  outputChars: 40_000,
  lineChars: 2000,
  readLines: 2000,
  listEntries: 500,
  searchMatches: 100,
  patternChars: 1000,
  searchMs: 10_000,

  commandMs: 10 * 60_000,
  commandMemoryBytes: 4096 * MB,
  commandThreads: 1024,
  /** What one command may write, temporary and ignored files included. */
  commandDiskBytes: 2048 * MB,
  commandOutputBytes: 30_000,
  /** The time to find what a command changed. */
  surveyMs: 60_000,
};

export function megabytes(bytes: number): string {
  return `${Math.ceil(bytes / MB)} MB`;
}
