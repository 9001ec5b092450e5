import type { Block, Message } from "../models/types.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { spansOf } from "../tree/conversation.ts";
import type { Entry, Node, SavedEntry, Span } from "../tree/types.ts";

/** A node's saved conversation, read once and kept for as long as its job runs. */
export class Transcript {
  private readonly known: Map<string, Entry> = new Map();

  constructor(
    private readonly runtime: Runtime,
    private readonly treeId: string,
  ) {}

  add(entries: SavedEntry[]): void {
    for (const { node, attempt, index, entry } of entries) this.known.set(`${node}.${attempt}.${index}`, entry);
  }

  async messages(node: Node): Promise<Message[]> {
    const messages: Message[] = [];
    const spans = spansOf(node);
    for (const [at, span] of spans.entries()) {
      for (const entry of await this.read(span)) messages.push(await this.toMessage(entry));
      // The end of what sibling forks share, and the end of what this node's next call will share.
      const last = messages.at(-1);
      if (last && at >= spans.length - 2) last.cache = true;
    }
    return messages;
  }

  async lastReply(node: Node): Promise<Block[]> {
    const to = node.attempt?.length ?? 0;
    const [entry] = await this.read({ node: node.id, attempt: node.attempts, from: to - 1, to });
    return entry?.kind === "reply" ? (entry.content as Block[]) : [];
  }

  private async read(span: Span): Promise<Entry[]> {
    const keys = Array.from(
      { length: span.to - span.from },
      (_, at) => `${span.node}.${span.attempt}.${span.from + at}`,
    );
    if (!keys.every((key) => this.known.has(key))) this.add(await this.runtime.trees.entries(this.treeId, span));
    return keys.map((key) => this.known.get(key) as Entry);
  }

  private async toMessage(entry: Entry): Promise<Message> {
    if (entry.kind === "reply") return { role: "assistant", model: entry.model, content: entry.content as Block[] };
    if (entry.kind === "results") {
      const content = entry.results.map(
        ({ callId, text, isError }): Block => ({
          type: "tool_result",
          tool_use_id: callId,
          content: text,
          is_error: isError,
        }),
      );
      return { role: "user", content };
    }
    const images = entry.attachments.map(async ({ mediaType, blob }): Promise<Block> => {
      const data = (await this.runtime.blobs.get(blob)).toString("base64");
      return { type: "image", source: { type: "base64", media_type: mediaType, data } };
    });
    return { role: "user", content: [...(await Promise.all(images)), { type: "text", text: entry.text }] };
  }
}
