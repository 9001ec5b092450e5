import { createInterface, type Interface } from "node:readline";
import { PassThrough } from "node:stream";
import truncate from "cli-truncate";
import stringWidth from "string-width";
import type { Clock } from "../runtime/clock.ts";
import type { Tree } from "../tree/tree.ts";
import type { NodeId } from "../tree/types.ts";
import { fitTree, printable, renderTree } from "./render.ts";
import { type Listener, type Prompt, readLines, type Screen } from "./screen.ts";

const FRAME_MS = 50;
/** For the cost, a blank line and an answer that wraps. */
const SPARE_ROWS = 4;
const out = process.stderr;

const columns = (): number => out.columns || 80;
const clipped = (lines: string[]): string => lines.map((line) => truncate(line, columns() - 1)).join("\n");
const rowsOf = (text: string): number =>
  text.split("\n").reduce((rows, line) => rows + Math.max(1, Math.ceil(stringWidth(line) / columns())), 0);

/** The tree is the first lines of a readline prompt, so it is redrawn in place above whatever is being typed. */
export class LiveScreen implements Screen {
  private editor: Interface;
  private readonly piped?: Interface;
  private latest?: { tree: Tree; prompt?: Prompt };
  private shown?: NodeId;
  private shownAtFirstKey?: NodeId;
  private cancelFrame?: () => void;

  constructor(
    listener: Listener,
    private readonly clock: Clock,
  ) {
    if (!process.stdin.isTTY) this.piped = readLines(listener, () => this.shown);
    this.editor = editorOn(this.piped ? new PassThrough() : process.stdin);
    process.stdin.prependListener("keypress", () => {
      if (this.editor.line === "") this.shownAtFirstKey = this.shown;
    });
    this.editor.on("line", (text) => {
      erase(rowsOf(this.editor.getPrompt() + text));
      listener.line(text, this.shownAtFirstKey);
      this.paint();
    });
    // While it edits a line, the terminal sends Ctrl-C as a key.
    this.editor.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
    this.editor.on("SIGCONT", () => this.paint());
    this.editor.on("close", () => {
      erase(this.editor.getCursorPos().rows);
      this.editor = editorOn(new PassThrough());
      listener.end();
    });
  }

  draw(tree: Tree, prompt?: Prompt): void {
    this.latest = { tree, prompt };
    this.cancelFrame ??= this.clock.after(FRAME_MS, () => {
      this.cancelFrame = undefined;
      this.paint();
    });
  }

  say(text: string): void {
    this.blank();
    out.write(`${printable(text)}\n`);
    this.editor.prompt(true);
  }

  close(tree: Tree): void {
    this.cancelFrame?.();
    this.blank();
    this.editor.removeAllListeners("close").close();
    this.piped?.close();
    out.write(`${clipped(renderTree(tree).split("\n"))}\n\n`);
  }

  /** Takes the frame, and the line being typed, off the screen. */
  private blank(): void {
    this.editor.setPrompt("");
    this.editor.prompt(true);
    erase(this.editor.getCursorPos().rows);
  }

  private paint(): void {
    if (!this.latest) return;
    const { tree, prompt } = this.latest;
    const question = prompt ? `${printable(prompt.text).replaceAll("\t", "  ")}\n` : "";
    const treeRows = (out.rows || 24) - SPARE_ROWS - rowsOf(question);
    // What has scrolled out of the window cannot be redrawn, so a question taller than it is printed once.
    if (treeRows < 1 && prompt && prompt.node !== this.shown) this.say(prompt.text);
    const frame = treeRows < 1 ? "" : `${clipped(fitTree(tree, treeRows))}\n\n${question}`;
    this.shown = prompt?.node;
    this.editor.setPrompt(prompt ? `${frame}> ` : frame);
    this.editor.prompt(true);
  }
}

function editorOn(input: NodeJS.ReadableStream): Interface {
  return createInterface({ input, output: out, terminal: true, prompt: "", historySize: 0 });
}

function erase(rowsAbove: number): void {
  out.moveCursor(0, -rowsAbove);
  out.cursorTo(0);
  out.clearScreenDown();
}
