import type { Issue } from "../fakes/github/world.ts";
import { call, complete, inOrder, type Script, type Step } from "../fakes/script.ts";
import { type Cord, startCord } from "../support/server.ts";
import type { StackOptions } from "../support/stack.ts";

export const write = (path: string, content: string) => call("write_file", { path, content });
export const edit = (path: string, old_text: string, new_text: string) =>
  call("edit_file", { path, old_text, new_text });
export const FILES = { "README.md": "# API\n", "config.txt": "port = 80\n\n\n\n\nhost = a\n" };
export const FIRST = [edit("config.txt", "80", "81"), complete("Moved the port.")];

type Watched = Pick<Cord, "repo" | "github">;

export const pulls = ({ repo }: Watched) => repo.issues.filter(({ pull }) => pull);
export const opened = (cord: Watched) => cord.github.until(() => pulls(cord)[0]);
export const branches = ({ repo }: Watched) => [...repo.git.refs.keys()];

/** The branch's commits that the default branch lacks, and each file that differs, with `null` for a deleted one. */
export function compared({ repo }: Watched, { pull }: Issue) {
  const { ahead, files } = repo.git.compare(repo.git.resolve("main")!, repo.git.resolve(pull!.head)!);
  const contents = files.map(({ filename }) => [filename, repo.file(filename, pull!.head)?.bytes.toString() ?? null]);
  return { commits: ahead, files: Object.fromEntries(contents) };
}

/** A tree that has opened its pull request. The scripted model's later replies are `moves`. */
export async function withPull(moves: (Step | Script)[] = [], options: StackOptions = {}) {
  const cord = await startCord(inOrder(FIRST, ...moves), { repo: { files: FILES }, ...options });
  const issue = await cord.open("Move the port");
  await cord.said(issue, "pull request #2");
  const pull = await opened(cord);
  return { cord, issue, pull, branch: pull.pull!.head, diff: () => compared(cord, pull) };
}
