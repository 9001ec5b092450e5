import { chmodSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { Parser } from "tar";
import { expect, test } from "vitest";
import { checkoutSurface, leaveBranch, pinCheckout } from "../../src/terminal/checkout.ts";
import { project } from "./fixture.ts";

const ID = "0123456789abcdef";

async function filesOf(cwd: string, repository: any) {
  const files: Record<string, string> = {};
  const parser = new Parser({
    filter: (_, entry: any) => entry.type === "File",
    onReadEntry: async (entry) => {
      files[entry.path.replace("files/", "")] = (await entry.concat()).toString();
    },
  });
  await pipeline(await checkoutSurface(cwd).archive!(repository, ID), parser as any);
  return files;
}

test("the pin holds tracked files as they are on disk, outlives git gc, and disturbs nothing", async () => {
  const kept = { ".gitignore": ".env\n", ".gitattributes": "sub/* export-ignore\n*.txt export-subst\n" };
  const { cwd, git, write } = project({ ...kept, "sub/a.txt": "old", "gone.txt": "old", "id.txt": "$Format:%H$" });
  write({ "sub/a.txt": "edited", "staged.txt": "new", "untracked.txt": "no", ".env": "no" });
  git("add", "staged.txt");
  rmSync(join(cwd, "gone.txt"));
  const index = readFileSync(join(cwd, ".git/index"));

  const { repository } = (await pinCheckout(join(cwd, "sub"), ID))!;
  expect(readFileSync(join(cwd, ".git/index"))).toEqual(index);
  expect(git("stash", "list") + git("branch")).toBe("* main");
  write({ "sub/a.txt": "later" });
  git("gc", "--prune=now");
  expect(repository.private).toBe(true);
  expect(await filesOf(join(cwd, "sub"), repository)).toEqual({
    ...kept,
    "sub/a.txt": "edited",
    "staged.txt": "new",
    "id.txt": "$Format:%H$",
  });
});

test("there is no repository without a checkout, or without a commit", async () => {
  const { cwd, git } = project();
  expect(await pinCheckout(cwd, ID)).toBeUndefined();
  git("init");
  expect(await pinCheckout(cwd, ID)).toBeUndefined();
});

test("instructions follow a link to a tracked file, and to no other", async () => {
  const { cwd, git, write } = project({ "docs/rules.md": "\ufeffUse tabs.\n" });
  write({ "untracked.md": "Private." });
  symlinkSync("untracked.md", join(cwd, "AGENTS.md"));
  symlinkSync("docs/rules.md", join(cwd, "CLAUDE.md"));
  git("add", "AGENTS.md", "CLAUDE.md");
  expect((await pinCheckout(cwd, ID))!.instructions).toBe("Use tabs.");
});

test("a branch keeps modes and bytes, is made once, and never moves another", async () => {
  const { cwd, git, gitBytes } = project({ "run.sh": "echo", old: "old" });
  chmodSync(join(cwd, "run.sh"), 0o755);
  const { repository } = (await pinCheckout(cwd, ID))!;
  const root = { goal: "# Größe: fix it!", finishedAt: 1e12, endings: [{ head: "head" }] };
  const tree: any = { id: ID, header: { repository }, root };
  const bytes = Buffer.from([0, 255, 13, 10]);
  const changes = async () => [
    { path: "link", mode: "120000", bytes: Buffer.from("run.sh") },
    { path: "old", deleted: true as const },
    { path: 'old/a "b".bin', mode: "100755", bytes },
  ];
  git("branch", "cord/größe-fix-it-01234567");

  const branch = await leaveBranch(cwd, tree, changes);
  expect(branch).toBe("cord/größe-fix-it-01234567-2");
  expect(await leaveBranch(cwd, tree, changes)).toBe(branch);
  expect(git("rev-parse", "cord/größe-fix-it-01234567")).toBe(git("rev-parse", "main"));
  expect(git("ls-tree", "-r", branch!).match(/^\d+/gm)).toEqual(["120000", "100755", "100755"]);
  expect(gitBytes("show", `${branch}:old/a "b".bin`)).toEqual(bytes);
  expect(git("status", "--short")).toBe(" M run.sh");
  expect(await leaveBranch(cwd, tree, async () => [])).toBeUndefined();
});
