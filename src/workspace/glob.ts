import { once } from "node:events";
import { Worker } from "node:worker_threads";
import picomatch from "picomatch";
import { limits } from "./limits.ts";
import { WorkspaceError } from "./types.ts";

// A glob such as *a*a*a*a*a*b can backtrack for hours, so it runs in a thread that can be stopped.
const MATCHER = `import("node:worker_threads").then(({ parentPort, workerData: { regex, paths, skip } }) =>
  parentPort.postMessage(paths.filter((path) => regex.test(path) || regex.test(path.slice(skip)))))`;

/** The paths that match, from the root or from `folder`. A glob with no slash matches names at any depth. */
export async function matchGlob(paths: string[], glob: string, folder: string): Promise<string[]> {
  checkPattern(glob);
  const regex = picomatch.makeRe(glob.includes("/") ? glob : `**/${glob}`, { dot: true });
  const workerData = { regex, paths, skip: folder ? folder.length + 1 : 0 };
  const worker = new Worker(MATCHER, { eval: true, execArgv: [], workerData });
  const signal = AbortSignal.timeout(limits.searchMs);
  try {
    return (await once(worker, "message", { signal }))[0];
  } catch (error) {
    throw signal.aborted ? new WorkspaceError("The glob took too long to match. Use fewer wildcards.") : error;
  } finally {
    await worker.terminate();
  }
}

export function checkPattern(pattern: string): void {
  if (pattern && pattern.length <= limits.patternChars && !/[\0\n]/.test(pattern)) return;
  throw new WorkspaceError(`A pattern must be one line of 1 to ${limits.patternChars} characters.`);
}
