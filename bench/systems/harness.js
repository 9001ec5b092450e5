// The measured side of the benchmark. These scripts are plain JavaScript, so that no loader runs beside them.
import { readFileSync, writeFileSync } from "node:fs";

export function answerRequests(handlers) {
  process.on("message", async ({ type, ...input }) => process.send((await handlers[type](input)) ?? {}));
}

export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** On Linux `maxRSS` starts from the parent's, so it cannot be used there. */
function peakMb() {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS / 1024;
  return readFileSync("/proc/self/status", "utf8").match(/VmHWM:\s*(\d+)/)[1] / 1024;
}

async function startProfile(path) {
  const session = new (await import("node:inspector/promises")).Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.start");
  return async () => writeFileSync(path, JSON.stringify((await session.post("Profiler.stop")).profile));
}

/** `open` takes the settings, and gives a function from a goal to its final answer. */
export function serveSystem(open) {
  let solve;
  answerRequests({
    async open(settings) {
      solve = await open(settings);
    },
    async run({ goal, trees, profile }) {
      const saveProfile = profile && (await startProfile(profile));
      const before = { ms: performance.now(), cpuMs: cpuMs() };
      const answers = await Promise.all(Array.from({ length: trees }, () => solve(goal)));
      const used = { ms: performance.now() - before.ms, cpuMs: cpuMs() - before.cpuMs, peakMb: peakMb() };
      await saveProfile?.();
      return { ...used, answers };
    },
  });
}
