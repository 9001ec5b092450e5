/** Gives a slot back. Only the first call counts. */
export type Release = () => void;

/** Limits how much runs at once. Parties, such as trees, take turns, so a busy one cannot crowd out the rest. */
export class Slots {
  /** A Map keeps its keys in order, and that order is the rota. */
  private readonly waiting: Map<string, Set<(release: Release) => void>> = new Map();

  constructor(private free: number) {}

  async run<Value>(party: string, signal: AbortSignal, work: (release: Release) => Promise<Value>): Promise<Value> {
    const release = this.takeIfFree() ?? (await this.wait(party, signal));
    try {
      return await work(release);
    } finally {
      release();
    }
  }

  /** A slot is free only while nobody waits, so this jumps no queue. */
  takeIfFree(): Release | undefined {
    if (this.free === 0) return undefined;
    this.free--;
    return this.held();
  }

  private held(): Release {
    let released = false;
    return () => {
      if (!released) this.passOn();
      released = true;
    };
  }

  private wait(party: string, signal: AbortSignal): Promise<Release> {
    signal.throwIfAborted();
    const queue = this.waiting.get(party) ?? new Set();
    this.waiting.set(party, queue);
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        queue.delete(enter);
        reject(signal.reason);
      };
      const enter = (release: Release): void => {
        signal.removeEventListener("abort", leave);
        resolve(release);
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
      enter(this.held());
      return;
    }
    this.free++;
  }
}
