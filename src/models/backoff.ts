import { type Account, aborted, classify } from "./failures.ts";
import { ModelError } from "./types.ts";

export interface Clock {
  now(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, fn: () => void): () => void;
}

const FIRST_DELAY_MS = 500;
const MAX_DELAY_MS = 60_000;
const MAX_RETRY_AFTER_MS = 600_000;
const ACCOUNT_DELAY_MS = 60_000;
const BROKEN_IN_A_ROW = 3;

interface Hold {
  until: number;
  cause: ModelError;
  probing: boolean;
}

/** Shared by every call to one provider. While it is in trouble calls wait, and then one goes ahead of the rest. */
export class Backoff {
  private hold?: Hold;
  private holdsInARow = 0;
  private brokenInARow = 0;
  private readonly waiters = new Set<() => void>();

  constructor(
    private readonly account: Account,
    private readonly clock: Clock,
  ) {}

  /** Makes one attempt, which calls `onStart` when the provider begins to answer. Throws only `ModelError`. */
  async run<T>(signal: AbortSignal, attempt: (onStart: () => void) => Promise<T>): Promise<T> {
    const probed = await this.admit(signal);
    const lift = (): void => {
      if (probed && this.hold === probed) this.replace(undefined);
    };
    try {
      const result = await attempt(lift);
      lift();
      if (!this.hold) this.holdsInARow = this.brokenInARow = 0;
      return result;
    } catch (thrown) {
      const error = signal.aborted ? aborted(true) : classify(thrown, this.account);
      if (error.kind === "busy" || error.kind === "broken" || error.kind === "account") {
        throw new ModelError(error.kind, error.message, error.billed, this.slowDown(error, probed));
      }
      if (error.kind !== "aborted") lift();
      else if (probed && this.hold === probed) this.replace({ ...probed, probing: false });
      throw error;
    }
  }

  /** Resolves when the call may go: with the hold that it is to probe, if there is one. */
  private async admit(signal: AbortSignal): Promise<Hold | undefined> {
    while (!signal.aborted) {
      const { hold } = this;
      if (!hold) return undefined;
      const leftMs = hold.until - this.clock.now();
      if (leftMs > 0 && hold.cause.kind === "account")
        throw new ModelError("account", hold.cause.message, false, leftMs);
      if (leftMs <= 0 && !hold.probing) {
        hold.probing = true;
        return hold;
      }
      await this.nextChange(signal, leftMs);
    }
    throw aborted(false);
  }

  private nextChange(signal: AbortSignal, leftMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        cancelTimer?.();
        signal.removeEventListener("abort", wake);
        this.waiters.delete(wake);
        resolve();
      };
      const cancelTimer = leftMs > 0 ? this.clock.after(leftMs, wake) : undefined;
      signal.addEventListener("abort", wake);
      this.waiters.add(wake);
    });
  }

  /** Returns how long the failed call should wait. */
  private slowDown(cause: ModelError, probed?: Hold): number {
    if (cause.kind === "broken" && !probed && ++this.brokenInARow < BROKEN_IN_A_ROW) return FIRST_DELAY_MS;
    // Calls that were already in flight report the same trouble, and must not double the delay again.
    if (!this.hold || this.hold === probed) this.holdsInARow++;
    const delayMs =
      cause.kind === "account"
        ? ACCOUNT_DELAY_MS
        : Math.min(cause.retryAfterMs, MAX_RETRY_AFTER_MS) ||
          Math.min(FIRST_DELAY_MS * 2 ** (this.holdsInARow - 1), MAX_DELAY_MS);
    const now = this.clock.now();
    const leftMs = (this.hold?.until ?? now) - now;
    if (delayMs > leftMs) this.replace({ until: now + delayMs, cause, probing: false });
    return Math.max(delayMs, leftMs);
  }

  private replace(hold: Hold | undefined): void {
    this.hold = hold;
    for (const wake of this.waiters) wake();
  }
}
