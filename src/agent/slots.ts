/** Limits how much runs at once. Trees take turns, so a wide one cannot crowd out the rest. */
export class Slots {
  /** A Map keeps its keys in order, and that order is the rota. */
  private readonly waiting: Map<string, Set<() => void>> = new Map();

  constructor(private free: number) {}

  async run<Value>(treeId: string, signal: AbortSignal, work: () => Promise<Value>): Promise<Value> {
    if (this.free > 0) this.free--;
    else await this.wait(treeId, signal);
    try {
      return await work();
    } finally {
      this.passOn();
    }
  }

  private wait(treeId: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const queue = this.waiting.get(treeId) ?? new Set();
    this.waiting.set(treeId, queue);
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        queue.delete(enter);
        reject(signal.reason);
      };
      const enter = (): void => {
        signal.removeEventListener("abort", leave);
        resolve();
      };
      queue.add(enter);
      signal.addEventListener("abort", leave, { once: true });
    });
  }

  private passOn(): void {
    for (const [treeId, queue] of this.waiting) {
      this.waiting.delete(treeId);
      const [enter] = queue;
      if (!enter) continue;
      queue.delete(enter);
      if (queue.size > 0) this.waiting.set(treeId, queue);
      enter();
      return;
    }
    this.free++;
  }
}
