import type { Runtime } from "../runtime/runtime.ts";

/** Questions and final answers are `urgent`. Sub-issues, their links and progress are `optional`. */
export type Priority = "urgent" | "normal" | "optional";

/** GitHub lets an installation create 80 things a minute and 500 an hour. The lower priorities leave room. */
const LIMITS: Record<Priority, { perMinute: number; perHour: number }> = {
  urgent: { perMinute: 80, perHour: 500 },
  normal: { perMinute: 70, perHour: 440 },
  optional: { perMinute: 60, perHour: 350 },
};
// A little long, because a creation is counted here before GitHub counts it.
const MINUTE_SECONDS = 63;
const HOUR_SECONDS = 3_603;

export interface Shortage {
  until: number;
  window: "minute" | "hour";
}

/** Counts one creation against the installation's allowance, which all servers share, unless there is no room. */
export async function takeAllowance(
  { records, clock }: Runtime,
  installation: number,
  priority: Priority,
): Promise<Shortage | undefined> {
  const { perMinute, perHour } = LIMITS[priority];
  const now = Math.floor(clock.now() / 1000);
  let shortage: Shortage | undefined;
  await records.update<number[]>("github/allowance", String(installation), (seconds = []) => {
    const hourFreeAt = (seconds.at(-perHour) ?? -Infinity) + HOUR_SECONDS;
    const minuteFreeAt = (seconds.at(-perMinute) ?? -Infinity) + MINUTE_SECONDS;
    const freeAt = Math.max(hourFreeAt, minuteFreeAt);
    shortage = freeAt > now ? { until: freeAt * 1000, window: hourFreeAt > now ? "hour" : "minute" } : undefined;
    return shortage ? seconds : [...seconds.filter((at) => at + HOUR_SECONDS > now), now];
  });
  return shortage;
}
