import { stripVTControlCharacters } from "node:util";
import { ToolError } from "../runtime/tool.ts";
import { cleanPlain } from "../text/clean.ts";
import { cut } from "../tree/view.ts";
import type { Repo } from "./client.ts";
import { SPARINGLY } from "./reach.ts";
import type { Reading } from "./read-issues.ts";

const MAX_LINE_CHARS = 1_000;
const MAX_LINES = 1_000_000;
const PAGE_CHARS = 30_000;
const LINES_BEFORE_ERROR = 150;
const LINES_AFTER_ERROR = 15;
const MAX_SUSPECTS = 30;
const MAX_LISTED_JOBS = 30;
const SUSPECT = /\b(?:\w*error|fail(?:ed|ure)?|panic(?:ked)?|\w*exception|not ok)\b/i;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+Z /;

export interface LogRequest {
  run?: number;
  pull_request?: number;
  job?: number;
  from_line?: number;
}

type Line = { number: number; text: string };

function hasFailed({ conclusion }: { conclusion: string | null }): boolean {
  return conclusion === "failure" || conclusion === "timed_out";
}

export async function readCiLog(repo: Repo, request: LogRequest): Promise<Reading> {
  const { job, heading } = request.job ? { job: request.job, heading: "" } : await failedJob(repo, request);
  const { data } = await repo.api.rest.actions.downloadJobLogsForWorkflowRun({
    ...repo.at,
    job_id: job,
    request: { ...SPARINGLY.request, parseSuccessResponseBody: false },
  });
  const lines = linesOf(data as ReadableStream<Uint8Array>);
  if (request.from_line) return linesFrom(lines, request.from_line);
  return {
    data: heading + (await failingPart(lines)),
    note: `For any other part of this log, pass job: ${job} and from_line.`,
  };
}

async function failedRun({ api, at }: Repo, { pull_request }: LogRequest): Promise<number> {
  const where = { ...at, ...SPARINGLY };
  const filter = pull_request
    ? { head_sha: (await api.rest.pulls.get({ ...where, pull_number: pull_request })).data.head.sha, per_page: 100 }
    : { status: "failure" as const, per_page: 1 };
  const { data } = await api.rest.actions.listWorkflowRunsForRepo({ ...where, ...filter });
  const run = data.workflow_runs.find(hasFailed);
  if (run) return run.id;
  throw new ToolError(`No GitHub Actions run has failed${pull_request ? ` on #${pull_request}'s newest commit` : ""}.`);
}

async function failedJob(repo: Repo, request: LogRequest): Promise<{ job: number; heading: string }> {
  const { api, at } = repo;
  const where = { ...at, run_id: request.run ?? (await failedRun(repo, request)), ...SPARINGLY };
  const [{ data: run }, all] = await Promise.all([
    api.rest.actions.getWorkflowRun(where),
    api.paginate(api.rest.actions.listJobsForWorkflowRun, { ...where, per_page: 100 }),
  ]);
  const jobs = all.toSorted((a, b) => Number(hasFailed(b)) - Number(hasFailed(a)));
  if (!jobs[0]) throw new ToolError(`Run ${run.id} has no jobs, so it has no log. Its workflow file may be invalid.`);
  const list = jobs.slice(0, MAX_LISTED_JOBS).map(({ id, name, conclusion, status, steps }) => {
    const step = steps?.find(hasFailed)?.name;
    return cut(`- job ${id}, ${name}: ${conclusion ?? status}${step ? ` at step "${step}"` : ""}`, 200);
  });
  const title = `Run ${run.id}, ${run.name}, on ${run.head_branch} at ${run.head_sha}: ${run.conclusion ?? run.status}`;
  return { job: jobs[0].id, heading: `${title}\n${list.join("\n")}\n\nThe log of job ${jobs[0].id}. ` };
}

/** Holds one chunk at a time, however long the log or its lines. */
async function* linesOf(body: ReadableStream<Uint8Array> | null): AsyncGenerator<Line> {
  const decoder = new TextDecoder();
  let number = 0;
  let rest = "";
  for await (const chunk of body ?? []) {
    const texts = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = (texts.pop() ?? "").slice(0, MAX_LINE_CHARS + 1);
    for (const text of texts) yield { number: ++number, text: cut(text, MAX_LINE_CHARS) };
    if (number >= MAX_LINES) return yield { number: number + 1, text: "(Cord reads no further than this.)" };
  }
  if (rest) yield { number: number + 1, text: cut(rest, MAX_LINE_CHARS) };
}

function show({ number, text }: Line): string {
  return `${number}: ${cleanPlain(text.trimEnd()).replace(TIMESTAMP, "")}\n`;
}

/** What led up to the runner's first error, or else the log's end. Then any earlier lines that look like errors. */
async function failingPart(lines: AsyncIterable<Line>): Promise<string> {
  const recent: Line[] = [];
  const suspects: Line[] = [];
  let errorAt = Infinity;
  for await (const line of lines) {
    if (line.number > errorAt + LINES_AFTER_ERROR) break;
    if (line.text.includes("##[error]")) errorAt = Math.min(errorAt, line.number);
    if (suspects.length < MAX_SUSPECTS && SUSPECT.test(stripVTControlCharacters(line.text))) suspects.push(line);
    if (recent.push(line) > LINES_BEFORE_ERROR + LINES_AFTER_ERROR) recent.shift();
  }
  while (recent.reduce((sum, { text }) => sum + text.length, 0) > PAGE_CHARS) recent.shift();
  const earlier = suspects
    .filter(({ number }) => number < (recent[0]?.number ?? 0))
    .map((line) => show({ ...line, text: cut(line.text, 300) }));
  const part = `${errorAt === Infinity ? "Its end" : "Around its first error"}:\n${recent.map(show).join("")}`;
  return earlier.length > 0 ? `${part}\nEarlier lines that look like errors:\n${earlier.join("")}` : part;
}

async function linesFrom(lines: AsyncIterable<Line>, first: number): Promise<Reading> {
  let data = "";
  for await (const line of lines) {
    if (data.length > PAGE_CHARS) return { data, note: `There is more: ask for from_line ${line.number}.` };
    if (line.number >= first) data += show(line);
  }
  return { data, note: "This is the end of the log." };
}
