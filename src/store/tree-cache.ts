import { LRUCache } from "lru-cache";
import type { Tree } from "../tree/tree.ts";

export interface Loaded {
  tree: Tree;
  /** 0 for a tree that has not been saved yet. */
  version: number;
}

/** Keeps recent trees, and finds an older one for as long as anything else holds it, such as a node's job. */
export class TreeCache {
  private readonly older: LRUCache<string, WeakRef<Tree>> = new LRUCache({ max: 10_000 });
  private readonly loaded: WeakMap<Tree, Loaded> = new WeakMap();
  private readonly recent: LRUCache<string, Loaded> = new LRUCache({
    max: 500,
    dispose: (loaded, id, reason) => {
      if (reason !== "evict") return;
      this.older.set(id, new WeakRef(loaded.tree));
      this.loaded.set(loaded.tree, loaded);
    },
  });

  get(id: string): Loaded | undefined {
    const tree = this.older.get(id)?.deref();
    return this.recent.get(id) ?? (tree && this.loaded.get(tree));
  }

  set(loaded: Loaded): void {
    this.recent.set(loaded.tree.id, loaded);
  }
}
