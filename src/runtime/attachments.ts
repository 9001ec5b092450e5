import { imageDimensionsFromData } from "image-dimensions";
import { cleanPlain } from "../text/clean.ts";
import type { Attachment } from "../tree/types.ts";
import { cut } from "../tree/view.ts";
import type { Runtime } from "./runtime.ts";

const MAX_FILES = 10;
/** The model's API takes 5 MB of base64 for an image. */
const MAX_FILE_BYTES = 3_750_000;
const MAX_TOTAL_IMAGE_BYTES = 10_000_000;
const MAX_IMAGE_PIXELS = 8000;
const MAX_TOTAL_TEXT_CHARS = 50_000;
const MAX_REDIRECTS = 3;
const TIMEOUT_MS = 20_000;
const IMAGE_TYPES = ["png", "jpeg", "gif", "webp"];
const UTF16_BY_MARK: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

export interface AttachedFile {
  name: string;
  url: string;
}

export interface FileSource {
  fetch: typeof fetch;
  /** Asked before every request, redirects included. Undefined refuses the address. */
  headersFor(url: URL): Record<string, string> | undefined;
  signal: AbortSignal;
}

export interface ReadFiles {
  attachments: Attachment[];
  /** The text files, to follow the words that they came with. */
  text: string;
  /** What could not be read, and why. */
  notices: string[];
}

class Unreadable extends Error {}

/** Reads the files of one message. A file that cannot be read becomes a notice, never an error. */
export async function readFiles(runtime: Runtime, files: AttachedFile[], source: FileSource): Promise<ReadFiles> {
  const attachments: Attachment[] = [];
  const texts: string[] = [];
  const notices: string[] = [];
  let imageRoomBytes = MAX_TOTAL_IMAGE_BYTES;
  let textRoomChars = MAX_TOTAL_TEXT_CHARS;
  for (const file of files.slice(0, MAX_FILES)) {
    const name = cut(cleanPlain(file.name).replace(/\s+/g, " "), 80);
    try {
      const bytes = await download(runtime, file, source);
      const mediaType = imageTypeOf(bytes);
      if (mediaType) {
        if (bytes.length > imageRoomBytes)
          throw new Unreadable(`the images together are over ${MAX_TOTAL_IMAGE_BYTES / 1e6} MB`);
        imageRoomBytes -= bytes.length;
        attachments.push({ mediaType, blob: await runtime.blobs.put(bytes) });
        continue;
      }
      const text = textOf(bytes);
      if (textRoomChars === 0)
        throw new Unreadable(`the text files together are over ${MAX_TOTAL_TEXT_CHARS} characters`);
      if (text.length > textRoomChars) notices.push(`Read only the first ${textRoomChars} characters of ${name}.`);
      const kept = cleanPlain(cut(text, textRoomChars));
      textRoomChars = Math.max(0, textRoomChars - text.length);
      texts.push(`Attached file ${name}:\n${kept.trimEnd().replace(/^/gm, "    ")}`);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      notices.push(`Could not read ${name}: ${error.message}.`);
    }
  }
  const unread = files.slice(MAX_FILES).map(({ name }) => cleanPlain(name));
  if (unread.length > 0) notices.push(`Read only ${MAX_FILES} files, and not ${cut(unread.join(", "), 200)}.`);
  return { attachments, text: texts.join("\n\n"), notices };
}

async function download(runtime: Runtime, file: AttachedFile, source: FileSource): Promise<Buffer> {
  const ending = new AbortController();
  const cancelTimeout = runtime.clock.after(TIMEOUT_MS, () => ending.abort());
  try {
    const response = await follow(file.url, { ...source, signal: AbortSignal.any([source.signal, ending.signal]) });
    if (!response.ok) throw new Unreadable(`the download was answered with status ${response.status}`);
    if (response.headers.get("content-type")?.startsWith("text/html") && !/\.html?$/i.test(file.name)) {
      throw new Unreadable("a web page came in its place, so Cord may lack permission to read files");
    }
    const chunks: Uint8Array[] = [];
    let sizeBytes = 0;
    for await (const chunk of response.body ?? []) {
      sizeBytes += chunk.length;
      if (sizeBytes > MAX_FILE_BYTES) throw new Unreadable(`it is over ${MAX_FILE_BYTES / 1e6} MB`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    source.signal.throwIfAborted();
    throw error instanceof Unreadable ? error : new Unreadable("the download failed");
  } finally {
    cancelTimeout();
    ending.abort();
  }
}

async function follow(address: string, { fetch, headersFor, signal }: FileSource): Promise<Response> {
  let url = URL.canParse(address) ? new URL(address) : undefined;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const headers = url && headersFor(url);
    if (!url || !headers) throw new Unreadable("it is kept on a host that Cord does not fetch from");
    const response = await fetch(url, { headers, signal, redirect: "manual" });
    const location = response.headers.get("location");
    if (response.ok || !location) return response;
    url = new URL(location, url);
  }
  throw new Unreadable("the download was redirected too often");
}

function imageTypeOf(bytes: Buffer): string | undefined {
  const image = imageDimensionsFromData(new Uint8Array(bytes));
  if (!image || !IMAGE_TYPES.includes(image.type)) return undefined;
  if (Math.max(image.width, image.height) > MAX_IMAGE_PIXELS) {
    throw new Unreadable(`it is over ${MAX_IMAGE_PIXELS} pixels on a side`);
  }
  return `image/${image.type}`;
}

function textOf(bytes: Buffer): string {
  const text = new TextDecoder(UTF16_BY_MARK[bytes.toString("hex", 0, 2)]).decode(bytes);
  if (text.includes("\0") || text.startsWith("%PDF-")) {
    throw new Unreadable("it is neither text nor a PNG, JPEG, GIF or WebP image");
  }
  return text;
}
