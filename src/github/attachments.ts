import { type AttachedFile, type ReadFiles, readFiles } from "../runtime/attachments.ts";
import { mayAnswer, type Response, type Speaker } from "../runtime/speaker.ts";
import { linkedUrls } from "../text/clean.ts";
import type { Command } from "../text/command.ts";
import { openQuestions } from "../tree/view.ts";
import type { App } from "./app.ts";
import { type Repo, unlessMissing } from "./client.ts";

const UPLOAD_PATH = /^\/(?:user-attachments|storage\/user|[^/]+\/[^/]+\/(?:assets|files))\//;
const IMAGE_HOST = /^https:\/\/(?:private-)?user-images\.githubusercontent\.com$/;
const DOWNLOAD_HOST = "https://objects.githubusercontent.com";
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/;
const MAX_RENDERED_POSTS = 10;

/** An issue's body or a comment, as it read when the person acted on it. */
export type Written = { text: string } & ({ issue: number } | { comment: number });

function webOrigin({ settings }: App): string {
  return new URL(settings.baseUrl).origin.replace(/\/\/api\.(?=github\.com$|[\w-]+\.ghe\.com$)/, "//");
}

function isUpload(app: App, { origin, pathname }: URL): boolean {
  return origin === webOrigin(app) ? UPLOAD_PATH.test(pathname) : IMAGE_HOST.test(origin);
}

function isGitHubs(app: App, url: URL): boolean {
  const isOwnServer = url.origin === webOrigin(app) && url.origin !== "https://github.com";
  return isOwnServer || isUpload(app, url) || url.origin === DOWNLOAD_HOST;
}

/** Reads what is attached to these posts. Without any, it makes no request. */
export async function readAttachments(app: App, repo: Repo, posts: Written[]): Promise<ReadFiles> {
  const uploads = new Map<string, AttachedFile>();
  const elsewhere: AttachedFile[] = [];
  let rendered = 0;
  for (const post of posts.filter(({ text }) => text.includes("://"))) {
    let signed: URL[] | undefined;
    for (const { url, name, isImage } of linkedUrls(post.text)) {
      if (!URL.canParse(url) || uploads.has(url)) continue;
      if (!isUpload(app, new URL(url))) {
        if (isImage) elsewhere.push({ name, url });
        continue;
      }
      const id = UUID.exec(url)?.[0];
      if (id) signed ??= rendered++ < MAX_RENDERED_POSTS ? await signedLinks(app, repo, post) : [];
      const link = id && signed?.find(({ pathname }) => pathname.includes(id));
      uploads.set(url, { name, url: link ? link.href : url });
    }
  }
  return readFiles(app.runtime, [...uploads.values(), ...elsewhere], {
    fetch: app.fetch,
    // An app's token opens no attachment, so it is sent to nobody.
    headersFor: (url) => (isGitHubs(app, url) ? {} : undefined),
    signal: repo.api.request.endpoint.DEFAULTS.request?.signal ?? new AbortController().signal,
  });
}

/** A private image opens only by the link in the rendered post. That post may be newer, so it never adds a file. */
async function signedLinks(app: App, { api, at }: Repo, post: Written): Promise<URL[]> {
  const where = { ...at, mediaType: { format: "full" } };
  const reply = await unlessMissing<{ data: { body_html?: string } }>(
    "issue" in post
      ? api.rest.issues.get({ ...where, issue_number: post.issue })
      : api.rest.issues.getComment({ ...where, comment_id: post.comment }),
  );
  const isSigned = (url: URL): boolean =>
    url.searchParams.has("jwt") && (IMAGE_HOST.test(url.origin) || (isGitHubs(app, url) && !isUpload(app, url)));
  return linkedUrls(reply?.data.body_html ?? "")
    .flatMap(({ url }) => (URL.canParse(url) ? new URL(url) : []))
    .filter(isSigned);
}

/** Responds to a comment, with its attachments if it could be an answer or guidance from this person. */
export async function withAttachments(
  app: App,
  repo: Repo,
  speaker: Speaker,
  { command, ...post }: Written & { command: Command | undefined },
  respond: (speaker: Speaker) => Promise<Response>,
): Promise<Response> {
  const { tree, hasAuthority } = speaker;
  const isAwaited = openQuestions(tree).some((question) => mayAnswer(speaker, question));
  const isHeard = hasAuthority && (command?.kind === "guidance" || command?.kind === "answer");
  const isAnswer = isAwaited && (!command || command.kind === "answer");
  if (!isHeard && !isAnswer) return respond(speaker);
  const { attachments, text, notices } = await readAttachments(app, repo, [post]);
  const attachedText = [text, speaker.attachedText].filter(Boolean).join("\n\n");
  return respond({ ...speaker, attachedText, notices, ...(attachments.length > 0 && { attachments }) });
}
