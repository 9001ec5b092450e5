import { LRUCache } from "lru-cache";
import type { Node } from "../tree/types.ts";

const CACHE_LIFE_MS = 4.5 * 60_000;
/** Below this, writing the prefix once per sibling costs less than the wait is worth. */
const WORTH_WAITING_TOKENS = 4_096;

/** Forks share their parent's conversation. If it is not in the cache yet, one goes first and the rest then read it. */
export class Warming {
  private readonly prefixes: LRUCache<string, { at: number; started: Promise<void> }> = new LRUCache({ max: 1_000 });

  /** Resolves when the node may call. It must call the result once its response starts or it gives up. */
  async enter(treeId: string, node: Node, model: string, now: number): Promise<() => void> {
    const { inherited = [], length, size } = node.attempt ?? {};
    if (length !== 0 || !size?.counted) return () => {};
    const { counted } = size;
    const cachedTokens = counted.model === model && now - counted.at < CACHE_LIFE_MS ? counted.promptTokens : 0;
    if (counted.tokens + (size.bytes - counted.bytes) / 4 - cachedTokens < WORTH_WAITING_TOKENS) return () => {};

    const key = JSON.stringify([treeId, model, inherited.at(-1)]);
    const first = this.prefixes.get(key);
    let announce = (): void => {};
    if (first && now - first.at < CACHE_LIFE_MS) await first.started;
    else {
      const started = new Promise<void>((resolve) => {
        announce = resolve;
      });
      this.prefixes.set(key, { at: now, started });
    }
    return announce;
  }
}
