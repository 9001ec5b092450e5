import { isUtf8 } from "node:buffer";
import { limits, megabytes } from "./limits.ts";
import { protectedMessage, protection, resolvePath } from "./paths.ts";
import { existingFile, refuseFolder } from "./reading.ts";
import { type Content, FILE, type Head, WorkspaceError } from "./types.ts";
import { foldersOf, isBinary, type View } from "./view.ts";

const BOM = "\uFEFF";

export interface WriteInput {
  path: string;
  content: string;
}

export interface EditInput {
  path: string;
  oldText: string;
  newText: string;
}

/** A file that is replaced keeps its mode, its line endings and its byte order mark, which agents never see. */
export async function write(view: View, input: WriteInput): Promise<Head> {
  const path = await resolvePath(view, input.path);
  await refuseFolder(view, path);
  if (input.path.endsWith("/")) throw new WorkspaceError(`${input.path} names a folder. Name a file in it.`);
  for (const folder of foldersOf(path)) {
    if (await view.stat(folder)) throw new WorkspaceError(`${folder} is a file, so it cannot hold ${path}.`);
  }
  const old = await view.content(path);
  const oldText = old?.bytes.toString() ?? "";
  const bom = oldText.startsWith(BOM) && !input.content.startsWith(BOM) ? BOM : "";
  return change(view, path, { mode: old?.mode ?? FILE, bytes: Buffer.from(bom + endLike(oldText, input.content)) });
}

export async function edit(view: View, input: EditInput): Promise<Head> {
  const path = await resolvePath(view, input.path);
  const { mode, bytes } = await existingFile(view, path);
  if (isBinary(bytes) || !isUtf8(bytes)) throw new WorkspaceError(`${path} is not UTF-8 text, so it cannot be edited.`);
  if (!input.oldText) throw new WorkspaceError("The old text is empty. Quote the text to replace, or write the file.");
  const text = bytes.toString();
  const [plain, wanted] = [withLf(text), withLf(input.oldText)];
  const start = plain.indexOf(wanted);
  if (start < 0) {
    throw new WorkspaceError(
      `The old text is not in ${path}. Read the file and copy it exactly, without line numbers.`,
    );
  }
  if (plain.includes(wanted, start + 1)) {
    throw new WorkspaceError(`The old text is in ${path} more than once. Include more of the lines around it.`);
  }
  const [before, after] = [text.slice(0, indexIn(text, start)), text.slice(indexIn(text, start + wanted.length))];
  return change(view, path, { mode, bytes: Buffer.from(before + endLike(text, input.newText) + after) });
}

/** Deleting a symlink deletes the link, not its target. */
export async function remove(view: View, input: { path: string }): Promise<Head> {
  const path = await resolvePath(view, input.path, { followLast: false });
  if (!(await view.stat(path))) await existingFile(view, path);
  return change(view, path, undefined);
}

export function checkChangeSize(files: number, sizeBytes: number): void {
  if (files <= limits.changedFiles && sizeBytes <= limits.changedBytes) return;
  const limit = `${limits.changedFiles} files and ${megabytes(limits.changedBytes)}`;
  throw new WorkspaceError(`Changes are limited to ${limit}. Change less, or list generated files in .gitignore.`);
}

export function saveWithinLimits(view: View): Promise<Head> {
  const entries = [...view.snapshot.overlay.values()];
  const sizeBytes = entries.reduce((sum, entry) => sum + (entry?.sizeBytes ?? 0), 0);
  checkChangeSize(entries.length, sizeBytes);
  return view.save();
}

async function change(view: View, path: string, content: Content | undefined): Promise<Head> {
  if ((await protection(view))(path)) throw new WorkspaceError(protectedMessage(path));
  await view.set(path, content);
  return saveWithinLimits(view);
}

function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

/** Gives `text` CRLF line endings if most of `model` has them. */
function endLike(model: string, text: string): string {
  const crlfs = model.split("\r\n").length - 1;
  return crlfs * 2 > model.split("\n").length - 1 ? text.replace(/\r?\n/g, "\r\n") : text;
}

/** Maps an index in `withLf(text)` back to `text`. */
function indexIn(text: string, plainIndex: number): number {
  let index = plainIndex;
  for (let at = text.indexOf("\r\n"); at >= 0 && at < index; at = text.indexOf("\r\n", at + 2)) index++;
  return index;
}
