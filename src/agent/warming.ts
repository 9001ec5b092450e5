import { LRUCache } from "lru-cache";
import { isFinished, type Tree } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";

const CACHE_LIFE_MS = 4.5 * 60_000;
/** Below this, over all the siblings, writing the prefix once for each costs less than the wait is worth. */
const WORTH_WAITING_TOKENS = 4_096;

/** Names the conversation that a fork shares with its siblings, if enough of it is missing from the cache. */
export function coldPrefix(tree: Tree, node: Node, now: number): string | undefined {
  const { inherited = [], length, size } = node.attempt ?? {};
  if (length !== 0 || !size?.counted) return undefined;
  const { counted } = size;
  const model = tree.setup.models[node.tier];
  const cachedTokens = counted.model === model && now - counted.at < CACHE_LIFE_MS ? counted.promptTokens : 0;
  const coldTokens = counted.tokens + (size.bytes - counted.bytes) / 4 - cachedTokens;
  let repeatedTokens = 0;
  const addsUp = (sibling: Node): boolean => {
    const shares = sibling.tier === node.tier && sibling.origin?.spans?.at(-1)?.to === inherited.at(-1)?.to;
    if (shares && sibling.id !== node.id && !isFinished(sibling)) repeatedTokens += coldTokens;
    return repeatedTokens >= WORTH_WAITING_TOKENS;
  };
  if (node.parent === undefined || !tree.someChild(node.parent, addsUp)) return undefined;
  return JSON.stringify([tree.id, model, inherited.at(-1)]);
}

/** Of the forks that share a cold prefix, one goes first, and the rest then read what it has cached. */
export class Warming {
  private readonly prefixes: LRUCache<string, { at: number; started: Promise<void> }> = new LRUCache({ max: 1_000 });

  /** Resolves when the node may call. It must call the result once its response starts or it gives up. */
  async enter(tree: Tree, node: Node, now: number): Promise<() => void> {
    const prefix = coldPrefix(tree, node, now);
    let announce = (): void => {};
    if (!prefix) return announce;
    const first = this.prefixes.get(prefix);
    if (first && now - first.at < CACHE_LIFE_MS) await first.started;
    else {
      const started = new Promise<void>((resolve) => {
        announce = resolve;
      });
      this.prefixes.set(prefix, { at: now, started });
    }
    return announce;
  }
}
