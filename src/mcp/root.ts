import { randomUUID } from "node:crypto";
import type { Runtime } from "../runtime/runtime.ts";
import type { Tool } from "../runtime/tool.ts";
import type { Act, Action } from "../tree/commands.ts";
import { turnOf } from "../tree/conversation.ts";
import { Refusal } from "../tree/draft.ts";
import { hasUnreadNotes } from "../tree/lifecycle.ts";
import { isFinished, type Tree } from "../tree/tree.ts";
import { type Entry, type Node, type NodeId, type Output, ROOT } from "../tree/types.ts";
import { openQuestions } from "../tree/view.ts";
import { CALL_WAIT, progress, standing, TREE_OVER, TREE_PAUSED } from "./messages.ts";

const PROGRESS_EVERY_MS = 5_000;

/** One tree's root, played by the client. */
export class Root {
  /** Questions that the client has been given as text. They stay open, but no longer end a wait. */
  readonly shown: Set<NodeId> = new Set();
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly runtime: Runtime,
    public tree: Tree,
  ) {
    runtime.watch(tree.id, (changed) => {
      this.tree = changed;
    });
  }

  async call(tool: Tool, input: unknown, signal: AbortSignal): Promise<Output> {
    const callId = randomUUID();
    const action = tool.run(input, {
      tree: this.tree,
      node: this.tree.root,
      callId,
      head: undefined,
      signal,
    }) as Action;
    const entry = await this.turn({ type: "act", calls: [{ id: callId, action }], text: "" }, signal);
    const [result] = entry?.kind === "results" ? entry.results : [];
    if (!result) throw new Error("The tree gave no result for a call.");
    const goesOn = action.tool === "complete" && !result.isError && !isFinished(this.tree.root);
    return { text: goesOn ? `${result.text} ${CALL_WAIT}` : result.text, isError: result.isError };
  }

  /** Hands over what has arrived, and says what is left. */
  async report(signal: AbortSignal): Promise<string> {
    const entry = await this.turn({ type: "collect" }, signal);
    for (const { id } of openQuestions(this.tree)) this.shown.add(id);
    return [entry?.kind === "input" && entry.text, standing(this.tree)].filter(Boolean).join("\n\n");
  }

  /** Resolves when the client has something to do, or the time is up, or it has stopped listening. */
  wait(limitMs: number, signal: AbortSignal, onProgress: (message: string) => void): Promise<void> {
    const { runtime } = this;
    return new Promise((resolve) => {
      const beat = (): void => {
        onProgress(progress(this.tree));
        cancelBeat = runtime.clock.after(PROGRESS_EVERY_MS, beat);
      };
      const end = (): void => {
        for (const cancel of [cancelBeat, cancelLimit, unwatch]) cancel();
        signal.removeEventListener("abort", end);
        resolve();
      };
      const look = (): void => {
        if (signal.aborted || this.needsClient()) end();
      };
      let cancelBeat = runtime.clock.after(0, beat);
      const cancelLimit = runtime.clock.after(limitMs, end);
      const unwatch = runtime.watch(this.tree.id, look);
      signal.addEventListener("abort", end);
      look();
    });
  }

  async answer({ id }: Node, text: string): Promise<void> {
    const by = this.tree.setup.starter;
    const outcome = await this.runtime.submit(this.tree.id, { type: "answer", node: id, by, text });
    if (outcome.status === "refused") throw new Refusal(outcome.reason);
  }

  private needsClient(): boolean {
    return (
      hasUnreadNotes(this.tree.root) ||
      !this.tree.someChild(ROOT, (child) => !isFinished(child)) ||
      openQuestions(this.tree).some(({ id }) => !this.shown.has(id))
    );
  }

  /** One at a time, because each command names the point that the one before it reached. */
  private turn(
    command: Pick<Act, "type" | "calls" | "text"> | { type: "collect" },
    signal: AbortSignal,
  ): Promise<Entry | undefined> {
    const taken = this.last.then(async () => {
      // Nobody would read the reply to a cancelled request, so the outcomes stay for the next.
      signal.throwIfAborted();
      const outcome = await this.runtime.submit(this.tree.id, { ...command, ...turnOf(this.tree.root) });
      if (outcome.status === "refused") throw new Refusal(outcome.reason);
      if (outcome.status !== "done") throw new Refusal(isFinished(this.tree.root) ? TREE_OVER : TREE_PAUSED);
      return outcome.entries.find(({ node }) => node === ROOT)?.entry;
    });
    this.last = taken.catch(() => {});
    return taken;
  }
}
