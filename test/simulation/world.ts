// Time and chance. Nothing else in a run may vary, so a seed always gives the same run.
import { setImmediate } from "node:timers/promises";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
const START = Date.UTC(2030, 0, 1, 9);

export type World = ReturnType<typeof createWorld>;

/** Promises have all run by the next immediate, and a commit waits for one of its own. */
async function idle() {
  do await setImmediate();
  while (process.getActiveResourcesInfo().includes("Immediate"));
}

export function createWorld(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1);
  let now = START;
  /** Latest first. */
  const timers: { at: number; run?: () => unknown; blocks: boolean }[] = [];
  const rates = new Map<string, number>();

  function random() {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  }

  function schedule(ms: number, run: () => unknown, blocks: boolean) {
    const timer: (typeof timers)[number] = { at: now + Math.max(0, Math.ceil(ms)), run, blocks };
    timers.splice(timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return () => {
      timer.run = undefined;
    };
  }

  const world = {
    trace: [] as string[],
    problems: [] as string[],
    /** How often each kind of fault struck. */
    faults: {} as Record<string, number>,
    calmAt: START,
    lastActiveAt: START,

    now: () => now,
    after: (ms: number, run: () => void) => schedule(ms, run, false),
    /** Time stands still until `run` has finished, for work that waits on the real machine. */
    pauseAfter: (ms: number, run: () => Promise<unknown>) => schedule(ms, run, true),
    sleep: (ms: number) => new Promise<void>((resolve) => schedule(ms, resolve, false)),

    chance: (probability: number) => random() < probability,
    pick: <Item>(items: readonly Item[]) => items[Math.floor(random() * items.length)]!,
    /** Each order of magnitude is as likely as any other. */
    between: (least: number, most: number) => Math.round(least * (most / least) ** random()),

    /** Each run leaves some faults out and has much more of others, which finds more than an even mix does. */
    strikes(fault: string, usualRate: number) {
      if (now >= world.calmAt) return false;
      if (!rates.has(fault)) rates.set(fault, usualRate * world.pick([0, 0, 1, 2, 5]));
      if (random() >= rates.get(fault)!) return false;
      world.faults[fault] = (world.faults[fault] ?? 0) + 1;
      world.act("fault", fault);
      return true;
    },

    note(who: string, what: string) {
      world.trace.push(`${((now - START) / SECOND).toFixed(3).padStart(9)}  ${who.padEnd(7)} ${what}`);
    },
    /** Notes something that may lead to more. */
    act(who: string, what: string) {
      world.lastActiveAt = now;
      world.note(who, what);
    },
    require(holds: unknown, problem: string) {
      if (holds) return;
      world.problems.push(problem);
      world.note("BROKEN", problem);
    },

    async runFor(ms: number) {
      const end = now + ms;
      for (let steps = 0; (timers.at(-1)?.at ?? Infinity) <= end && world.problems.length === 0; steps++) {
        const { at, run, blocks } = timers.pop()!;
        if (!run) continue;
        now = at;
        const running = run();
        if (blocks) await running;
        await idle();
        if (steps > 50_000) world.require(false, "stuck: something is spinning");
      }
      now = end;
    },
  };
  return world;
}
