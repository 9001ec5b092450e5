import { type Block, ModelError, type Models, type Reply } from "../models/types.ts";
import type { Outcome, Runtime } from "../runtime/runtime.ts";
import type { Release, Slots } from "../runtime/slots.ts";
import { headAfter } from "../tree/act.ts";
import type { Command, Problem, Turn } from "../tree/commands.ts";
import { turnOf } from "../tree/conversation.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, NodeId } from "../tree/types.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { beginCommand, type HeadStarts, type ReservedCall } from "./head-starts.ts";
import { mergeArriving } from "./merge.ts";
import { protocolCalls, runCalls } from "./tool-calls.ts";
import type { Toolbox } from "./toolbox.ts";
import { Transcript } from "./transcript.ts";
import type { Warming } from "./warming.ts";

export interface Equipment {
  runtime: Runtime;
  models: Models;
  toolbox: Toolbox;
  slots: Slots;
  headStarts: HeadStarts;
  warming: Warming;
  workspaceOf(tree: Tree): Workspace;
}

const UNUSABLE: Partial<Record<Reply["stop"], Problem>> = {
  truncated: { kind: "truncated", message: "The model's replies kept running past the output limit." },
  invalid: { kind: "invalid", message: "The model's replies kept breaking their schema." },
  overflow: { kind: "overflow", message: "The task does not fit the model's context window." },
};

/** Takes one node's turns for as long as it is active. Each step is saved before the next begins. */
export class Turns {
  private readonly transcript: Transcript;

  constructor(
    private readonly equipment: Equipment,
    private tree: Tree,
    private readonly nodeId: NodeId,
    private readonly signal: AbortSignal,
  ) {
    this.transcript = new Transcript(equipment.runtime, tree.id);
  }

  private get node(): Node {
    return this.tree.node(this.nodeId);
  }

  async run(): Promise<void> {
    const { runtime, headStarts } = this.equipment;
    // One job runs a node at a time, so any other call found in flight died with an earlier one.
    const died = this.node.calls.filter(({ id }) => id !== headStarts.peek(this.tree.id, this.nodeId)?.begin.callId);
    for (const { id } of died) await this.submit({ type: "ended", ...turnOf(this.node), callId: id });
    for (let movedOn = true; movedOn; ) {
      // Whatever has happened since, a reserved call must be made or given back.
      const reserved = headStarts.take(this.tree.id, this.nodeId);
      if (reserved) movedOn = await this.call(reserved).finally(reserved.release);
      else if (this.node.state !== "active" || this.signal.aborted || runtime.stopping) return;
      else movedOn = this.node.attempt?.replyId ? await this.act(this.node) : await this.reserveAndCall(this.node);
    }
  }

  private async submit(command: Command): Promise<Outcome> {
    const outcome = await this.equipment.runtime.submit(this.tree.id, command);
    if ("tree" in outcome) this.tree = outcome.tree;
    if (outcome.status === "done") this.transcript.add(outcome.entries);
    return outcome;
  }

  private async reserveAndCall(node: Node): Promise<boolean> {
    const { runtime, models, toolbox, slots, warming, workspaceOf } = this.equipment;
    const preamble = await toolbox.preamble(this.tree);
    const begin = beginCommand(models, this.tree, node, preamble);
    if (!begin) {
      const reason = `The model ${this.tree.setup.models[node.tier]} has no known price. The operator must add one.`;
      await this.submit({ type: "fail", node: node.id, reason });
      return false;
    }
    const warmed = await warming.enter(this.tree, node, runtime.clock.now());
    const turn = async (release: Release): Promise<boolean> => {
      if (runtime.stopping) return false;
      const { header, setup } = this.tree;
      const changesFiles = header.repository && setup.changeCode;
      const merge = changesFiles ? await mergeArriving(this.tree, node, workspaceOf(this.tree)) : undefined;
      const begun = await runtime.submit(this.tree.id, { ...begin, merge });
      return begun.status === "done" && this.call({ begin, preamble, release, ...begun }, warmed);
    };
    return slots.run(this.tree.id, this.signal, turn).finally(warmed);
  }

  private async call(
    { begin, preamble, release, tree, entries }: ReservedCall,
    onStart?: () => void,
  ): Promise<boolean> {
    this.tree = tree;
    this.transcript.add(entries);
    const { attempt, callId, tariff } = begin;
    const maxTokens = this.node.calls.find(({ id }) => id === callId)?.maxTokens;
    if (!maxTokens) return true;

    // The node may have been stopped or superseded since the call was reserved.
    const current = this.node.attempts === attempt && this.node.state === "active";
    const at = { ...turnOf(this.node), attempt, callId };
    if (!current) return (await this.submit({ type: "ended", ...at, costMicros: 0 })).status === "done";
    const messages = await this.transcript.messages(this.node);
    const request = { model: tariff.model, ...preamble, messages, maxTokens, signal: this.signal, onStart };
    const saved = this.save(at, tariff.model, await this.equipment.models.call(request).catch(modelFailure));
    // Whoever is next for the slot reserves in the commit that saves this reply.
    release();
    return saved;
  }

  private async save(at: Turn & { callId: string }, model: string, reply: Reply | ModelError): Promise<boolean> {
    const problem = problemWith(reply);
    if (reply instanceof ModelError || problem) {
      const costMicros = reply instanceof ModelError ? (reply.billed ? undefined : 0) : reply.costMicros;
      if (problem) this.equipment.runtime.log.warn({ tree: this.tree.id, node: at.node }, problem.message);
      return (await this.submit({ type: "ended", ...at, costMicros, problem })).status === "done";
    }

    const { content, usage, costMicros } = reply;
    const promptTokens = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
    const saved = this.submit({
      type: "replied",
      ...at,
      model,
      content,
      paused: reply.stop === "paused",
      promptTokens,
      outputTokens: usage.outputTokens,
      costMicros,
    });
    // With no outside work to do, the reply and what it does to the tree share one commit.
    const { uses, text } = partsOf(content);
    const calls = this.node.attempt?.files?.head
      ? undefined
      : protocolCalls(uses, { tree: this.tree, node: this.node, signal: this.signal });
    const acted =
      calls &&
      this.submit({
        type: "act",
        node: at.node,
        attempt: at.attempt,
        length: at.length + 1,
        replyId: at.callId,
        calls,
        text,
      });
    return (await Promise.all([saved, acted]))[0].status === "done";
  }

  private async act(node: Node): Promise<boolean> {
    const { runtime, toolbox, workspaceOf } = this.equipment;
    const { uses, text } = partsOf(await this.transcript.lastReply(node));
    const scene = { tree: this.tree, node, signal: this.signal };
    const calls = node.attempt?.handingOver ? [] : await runCalls(runtime, uses, await toolbox.tools(this.tree), scene);
    if (!calls) return false;

    const head = headAfter(calls) ?? node.attempt?.files?.head;
    const conflicted = head === undefined ? [] : await workspaceOf(this.tree).unresolved(head);
    const objection =
      conflicted.length > 0 ? `Conflict markers remain in ${conflicted.join(", ")}. Resolve them first.` : undefined;
    return (await this.submit({ type: "act", ...turnOf(node), calls, text, objection })).status === "done";
  }
}

function modelFailure(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  throw error;
}

function problemWith(reply: Reply | ModelError): Problem | undefined {
  if (reply instanceof ModelError) {
    const { kind, message, retryAfterMs } = reply;
    return kind === "aborted" ? undefined : { kind: kind === "rejected" ? "fatal" : kind, message, retryAfterMs };
  }
  if (reply.stop !== "refused") return UNUSABLE[reply.stop];
  return { kind: "fatal", message: `The model declined this task${reply.refusal ? ` (${reply.refusal})` : ""}.` };
}

function partsOf(content: Block[]): { uses: Extract<Block, { type: "tool_use" }>[]; text: string } {
  return {
    uses: content.filter((block) => block.type === "tool_use"),
    text: content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n\n"),
  };
}
