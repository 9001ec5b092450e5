/** Limits how much runs at once. Parties, such as trees, take turns, so a busy one cannot crowd out the rest. */
export class Slots {
  /** A Map keeps its keys in order, and that order is the rota. */
  private readonly waiting: Map<string, Set<() => void>> = new Map();

  constructor(private free: number) {}

  async run<Value>(party: string, signal: AbortSignal, work: () => Promise<Value>): Promise<Value> {
    if (this.free > 0) this.free--;
    else await this.wait(party, signal);
    try {
      return await work();
    } finally {
      this.passOn();
    }
  }

  private wait(party: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const queue = this.waiting.get(party) ?? new Set();
    this.waiting.set(party, queue);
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
    for (const [party, queue] of this.waiting) {
      this.waiting.delete(party);
      const [enter] = queue;
      if (!enter) continue;
      queue.delete(enter);
      if (queue.size > 0) this.waiting.set(party, queue);
      enter();
      return;
    }
    this.free++;
  }
}
