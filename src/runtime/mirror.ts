import { createHash } from "node:crypto";
import { earliest } from "./clock.ts";
import type { Runtime } from "./runtime.ts";
import { Deferred } from "./surface.ts";

/** How long a write of unknown outcome is given to show up before it is looked for. */
export const SETTLE_MS = 10_000;
/** When to look again, in case it landed later still. */
export const RECHECK_MS = 15 * 60_000;

/**
 * One thing that should exist on a surface. `Ref` is the JSON that identifies it there.
 * Its functions throw `Deferred`, `Gone` or `Rejected` when the outcome is known. Any other error leaves it unknown.
 */
export interface Post<Ref> {
  key: string;
  /** JSON. The post is updated when this changes. */
  content: unknown;
  create(): Promise<Ref>;
  update?(ref: Ref): Promise<void>;
  /** The bot's own copies, by marker, oldest first. Leave out if creating twice is harmless. */
  find?(since: number): Promise<Ref[]>;
  remove?(duplicate: Ref): Promise<void>;
  /** Lets `records.find` lead from an event about this post back to its record. */
  lookup?(ref: Ref): string;
  /** Updates come no closer together than this. */
  minIntervalMs?: number;
}

/** What is recorded of a post. */
export interface Posted<Ref> {
  ref?: Ref;
  fingerprint?: string;
  firstTriedAt: number;
  triedAt: number;
  /** Writes in a row whose outcome is unknown. Counted before each is sent, so a crash counts too. */
  unsure?: number;
  recheckAt?: number;
  /** Why the surface refused this content. It is not sent again unless it changes. */
  rejected?: string;
}

/** The post has been deleted, and should be created again. */
export class Gone extends Error {}
export class Rejected extends Error {}

/** What should exist, most important first. Keep listing a post for as long as it has a record. */
export type Plan<Ref> = (posted: ReadonlyMap<string, Posted<Ref>>) => Post<Ref>[] | Promise<Post<Ref>[]>;

/**
 * Makes the most important missing write, plans again, and so on until the surface matches. Returns when to come back.
 * Run it for one scope from one job only.
 */
export async function reconcile<Ref>(
  runtime: Runtime,
  scope: string,
  plan: Plan<Ref>,
  signal: AbortSignal,
): Promise<number | undefined> {
  const posted = await runtime.records.all<Posted<Ref>>(scope);
  const deferred = new Map<string, number>();
  while (!signal.aborted && !runtime.stopping) {
    const now = runtime.clock.now();
    let nextAt: number | undefined;
    const post = (await plan(posted)).find((each) => {
      const needed = neededAt(each, posted.get(each.key));
      const at = needed === undefined ? undefined : Math.max(needed, deferred.get(each.key) ?? 0);
      nextAt = earliest(nextAt, at);
      return at !== undefined && at <= now;
    });
    if (!post) return nextAt;

    const record = async (value: Posted<Ref> | undefined): Promise<void> => {
      const lookup = value?.ref === undefined ? undefined : post.lookup?.(value.ref);
      await runtime.records.set(scope, post.key, value, { lookup });
      if (value) posted.set(post.key, value);
      else posted.delete(post.key);
    };
    try {
      await step(post, posted.get(post.key), now, record);
    } catch (error) {
      if (!(error instanceof Deferred))
        runtime.log.warn({ err: error, scope, post: post.key }, "A write may not have landed");
      deferred.set(
        post.key,
        error instanceof Deferred ? Math.max(error.until, now + 1) : runtime.clock.now() + SETTLE_MS,
      );
    }
  }
  return runtime.clock.now();
}

function fingerprintOf(post: { content: unknown }): string {
  return createHash("sha256")
    .update(JSON.stringify([post.content]))
    .digest("base64")
    .slice(0, 22);
}

function neededAt<Ref>(post: Post<Ref>, known: Posted<Ref> | undefined): number | undefined {
  if (!known) return 0;
  if (known.unsure) return known.triedAt + Math.min(RECHECK_MS, SETTLE_MS * 2 ** (known.unsure - 1));
  const writable = known.ref === undefined || post.update !== undefined;
  const outdated = writable && known.fingerprint !== fingerprintOf(post);
  return earliest(known.recheckAt, outdated ? known.triedAt + (post.minIntervalMs ?? 0) : undefined);
}

async function step<Ref>(
  post: Post<Ref>,
  known: Posted<Ref> | undefined,
  now: number,
  record: (value: Posted<Ref> | undefined) => Promise<void>,
): Promise<void> {
  const before: Posted<Ref> = { firstTriedAt: now, triedAt: 0, ...known };
  const recheck = before.recheckAt !== undefined && before.recheckAt <= now;
  // An unsure write may yet land: as a second copy, or over a newer edit.
  if (before.unsure || recheck) before.recheckAt = before.unsure ? now + RECHECK_MS : undefined;
  const fingerprint = fingerprintOf(post);
  const { unsure } = before;
  try {
    if (recheck || (unsure && before.ref === undefined)) {
      const copies = (await post.find?.(before.firstTriedAt)) ?? [];
      before.ref ??= copies[0];
      for (const copy of copies) if (JSON.stringify(copy) !== JSON.stringify(before.ref)) await post.remove?.(copy);
    }
    if (before.rejected && before.fingerprint === fingerprint && !unsure) return await record(before);
    await record({ ...before, triedAt: now, unsure: (unsure ?? 0) + 1 });
    if (before.ref === undefined) before.ref = await post.create();
    else await post.update?.(before.ref);
    await record({ ...before, fingerprint, triedAt: now, unsure: undefined, rejected: undefined });
  } catch (error) {
    const settled = { ...before, triedAt: now, unsure: undefined };
    if (error instanceof Gone && before.ref !== undefined)
      await record({ ...settled, ref: undefined, fingerprint: undefined });
    else if (error instanceof Rejected || error instanceof Gone)
      await record({ ...settled, fingerprint, rejected: error.message });
    else {
      if (error instanceof Deferred) await record(known);
      throw error;
    }
  }
}
