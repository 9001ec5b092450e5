import { createInterface, type Interface } from "node:readline";
import type { Clock } from "../runtime/clock.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, NodeId } from "../tree/types.ts";
import { costLine, nodeLines, printable } from "./render.ts";

/** More than any tree asks for, and an end to a pipe that has none. */
const MAX_LINES = 10_000;

export interface Prompt {
  node: NodeId;
  text: string;
}

/** Everything but the answer goes here, on stderr. */
export interface Screen {
  draw(tree: Tree, prompt?: Prompt): void;
  /** Prints something that stays. */
  say(text: string): void;
  /** Leaves the tree as it stands, and lets go of stdin. */
  close(tree: Tree): void;
}

/** What a screen hears on stdin. */
export interface Listener {
  /** `shown` is the question that was on show when the line was begun. */
  line(text: string, shown: NodeId | undefined): void;
  end(): void;
}

export async function openScreen(listener: Listener, clock: Clock): Promise<Screen> {
  if (!process.stderr.isTTY || process.env.TERM === "dumb") return new PlainScreen(listener);
  const { LiveScreen } = await import("./live-screen.ts");
  return new LiveScreen(listener, clock);
}

/** Reads stdin without editing or echo. */
export function readLines(listener: Listener, shown: () => NodeId | undefined): Interface {
  const lines = createInterface({ input: process.stdin, crlfDelay: Infinity });
  let count = 0;
  lines.on("line", (text) => {
    if (++count > MAX_LINES) lines.close();
    else listener.line(text, shown());
  });
  return lines.on("close", listener.end);
}

/** For logs and pipes: a node's lines again whenever its state changes. */
class PlainScreen implements Screen {
  private readonly printed: Map<NodeId, string> = new Map();
  private readonly notices: Set<string> = new Set();
  private readonly input: Interface;
  private shown?: NodeId;

  constructor(listener: Listener) {
    this.input = readLines(listener, () => this.shown);
  }

  draw(tree: Tree, prompt?: Prompt): void {
    const stateOf = (node: Node): string => `${node.state} ${node.hold?.reason}`;
    const lines: string[] = [];
    for (const node of tree.nodes()) {
      if (this.printed.get(node.id) === stateOf(node)) continue;
      this.printed.set(node.id, stateOf(node));
      lines.push(...nodeLines(tree, node, tree.ancestors(node.id).length));
    }
    for (const notice of tree.header.notices) {
      if (!this.notices.has(notice)) lines.push(notice);
      this.notices.add(notice);
    }
    if (prompt && prompt.node !== this.shown) lines.push("", prompt.text, "");
    this.shown = prompt?.node;
    if (lines.length > 0) this.say(lines.join("\n"));
  }

  say(text: string): void {
    process.stderr.write(`${printable(text)}\n`);
  }

  close(tree: Tree): void {
    this.draw(tree);
    this.say(costLine(tree));
    this.input.close();
  }
}
