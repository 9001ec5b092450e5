import { mkdirSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { createGzip, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { Workspaces } from "../../src/workspace/workspace.ts";
import { header, repository, tarOf, temporaryDir, withLimits } from "./fixture.ts";

const files = {
  "README.md": "\uFEFFHello\r\nÉCOLE 42\r\n",
  "src/a.ts": "const a = 1;\nconst b = f(a);\n",
  "src/deep/b.tsx": "const c = 3;\n",
  "logo.png": Buffer.from("const\0"),
  docs: { link: "src/deep" },
  out: { link: "../.." },
  absolute: { link: "/nowhere" },
  loop: { link: "loop" },
};

describe("reading", () => {
  test("files are numbered, paged and reached through symlinks", async () => {
    const { workspace } = repository(files);
    const read = (input) => workspace.read(undefined, input);
    expect(await read({ path: "./README.md" })).toBe("1\tHello\n2\tÉCOLE 42");
    expect(await read({ path: "src/a.ts", limit: 1 })).toMatch(/^1\tconst a = 1;\n.*Continue with offset 2/);
    expect(await read({ path: "src/a.ts", offset: 2 })).toBe("2\tconst b = f(a);");
    expect(await read({ path: "docs/b.tsx" })).toBe("1\tconst c = 3;");
    expect(await read({ path: "logo.png" })).toBe("logo.png is a binary file of 6 bytes.");
  });

  test.each([
    ["../x", "leaves the repository"],
    ["src/../../x", "leaves the repository"],
    ["/x", "absolute path"],
    ["out/x", "through the symlink out"],
    ["absolute", "through the symlink absolute"],
    ["loop", "loop of symlinks"],
    [".GIT/config", "in .git"],
    ["a\0b", "not a valid path"],
  ])("%j is refused by every tool", async (path, reason) => {
    const { workspace, write } = repository(files);
    await expect(workspace.read(undefined, { path })).rejects.toThrow(reason);
    await expect(workspace.list(undefined, { path })).rejects.toThrow(reason);
    await expect(workspace.search(undefined, { path, pattern: "a" })).rejects.toThrow(reason);
    await expect(write(undefined, path, "")).rejects.toThrow(reason);
  });

  test("listing takes globs, folds a large folder and pages", async () => {
    const { workspace } = repository(files);
    const list = (input) => workspace.list(undefined, input);
    expect(await list({ pattern: "*.{ts,tsx}" })).toBe("src/a.ts\nsrc/deep/b.tsx");
    expect(await list({ path: "src", pattern: "deep/*" })).toBe("src/deep/b.tsx");
    withLimits({ listEntries: 4 });
    expect(await list({})).toContain("[3 more. Continue with offset 4.]");
    expect(await list({ offset: 4 })).toBe("loop\nout\nsrc/ (files: 2)");
  });

  test("search sees the node's own changes", async () => {
    const { workspace, write } = repository(files);
    let head = await write(undefined, "src/a.ts", "const z = 9;\n");
    expect(await workspace.search(head, { pattern: "const" })).toBe(
      "src/a.ts:1: const z = 9;\nsrc/deep/b.tsx:1: const c = 3;",
    );
    head = await workspace.delete(head, { path: "src/deep/b.tsx" });
    expect(await workspace.search(head, { pattern: "const c" })).toMatch("No matches");
  });

  test("search takes text, expressions, any case and globs, and pages", async () => {
    const { workspace } = repository({ ...files, "min.js": `${"x".repeat(9000)}needle${"x".repeat(9000)}` });
    const search = (input) => workspace.search(undefined, input);
    expect(await search({ pattern: "f(a" })).toBe("src/a.ts:2: const b = f(a);");
    expect(await search({ pattern: "école \\d+$", regex: true, ignoreCase: true })).toBe("README.md:2: ÉCOLE 42");
    expect(await search({ pattern: "const", glob: "*.tsx" })).toBe("src/deep/b.tsx:1: const c = 3;");
    expect(await search({ pattern: "needle" })).toMatch(/^min.js:1: …x{1,200}needlex{1,200}…$/);
    await expect(search({ pattern: "f(a", regex: true })).rejects.toThrow("parenthesis");
    withLimits({ searchMatches: 2 });
    expect(await search({ pattern: "const" })).toMatch("continue with offset 2");
    expect(await search({ pattern: "const", offset: 2 })).toBe("src/deep/b.tsx:1: const c = 3;");
  });

  test("patterns that backtrack without end are stopped", async () => {
    const { workspace } = repository({ ["a".repeat(90)]: `${"a".repeat(90)}!\n` });
    withLimits({ searchMs: 300 });
    await expect(workspace.list(undefined, { pattern: `${"*a".repeat(20)}b` })).rejects.toThrow("too long");
    await expect(workspace.search(undefined, { pattern: "(a+)+$", regex: true })).rejects.toThrow(/too long|limit/);
  });

  test("files that look like a git repository do not configure git", async () => {
    const bare = { HEAD: "ref: refs/heads/main\n", "objects/x": "", "refs/x": "", config: "[broken" };
    const { workspace } = repository({ ...bare, ".git/config": "[broken", ".gitignore": "*" });
    expect(await workspace.search(undefined, { pattern: "broken" })).toBe("config:1: [broken");
  });
});

describe("the copy on disk", () => {
  test("is fetched once, on first use, and rebuilt when lost", async () => {
    const { workspace, source, cacheDir } = repository(files);
    expect(source.archive).not.toHaveBeenCalled();
    await Promise.all([workspace.list(undefined), workspace.list(undefined)]);
    expect(source.archive).toHaveBeenCalledTimes(1);
    rmSync(cacheDir, { recursive: true });
    expect(await workspace.read(undefined, { path: "docs/b.tsx" })).toMatch("const c");
  });

  test("can be built by two servers at once", async () => {
    const { workspace, source, cacheDir, blobs } = repository(files);
    const other = new Workspaces({ cacheDir, blobs }).of(source);
    const [ours, theirs] = await Promise.all([workspace.list(undefined), other.list(undefined)]);
    expect(ours).toBe(theirs);
    expect(readdirSync(join(cacheDir, "scratch"))).toEqual([]);
  });

  test.each([
    ["a tar", () => tarOf(files).subarray(0, 1540)],
    ["a gzipped tar", () => gzipSync(tarOf(files)).subarray(0, 200)],
    ["a tar between two files", () => tarOf(files).subarray(0, 1024)],
  ])("is never kept from %s that was cut short", async (_, cut) => {
    const { workspace, source } = repository(files);
    source.archive.mockResolvedValueOnce(Readable.from([cut()]));
    await expect(workspace.list(undefined)).rejects.toThrow();
    expect(await workspace.list(undefined)).toMatch("src/a.ts");
  });

  test("is evicted, with abandoned work, when it is the least recently used", async () => {
    const { workspaces, source, cacheDir } = repository(files);
    withLimits({ copies: 1 });
    await workspaces.of(source).list(undefined);
    const [old] = readdirSync(join(cacheDir, "copies"));
    mkdirSync(join(cacheDir, "scratch/abandoned"));
    for (const dir of [`copies/${old}`, "scratch/abandoned"]) utimesSync(join(cacheDir, dir), 0, 0);
    await workspaces.of({ ...source, key: "another" }).list(undefined);
    expect(readdirSync(join(cacheDir, "copies"))).not.toContain(old);
    expect(readdirSync(join(cacheDir, "scratch"))).toEqual([]);
  });

  test("an archive bomb is refused from its header", async () => {
    const { workspace, source } = repository({});
    function* endless() {
      yield header({ path: "top/bomb", size: 2 ** 32 });
      for (;;) yield Buffer.alloc(65536);
    }
    source.archive.mockResolvedValueOnce(Readable.from(endless()).pipe(createGzip()));
    await expect(workspace.list(undefined)).rejects.toThrow("over the limit of 1024 MB");
  });

  test("padding without end is refused too, and a refused repository is not fetched again", async () => {
    const { workspace, source } = repository({});
    withLimits({ repositoryBytes: 2 ** 20 });
    function* endless() {
      yield tarOf(files);
      for (;;) yield Buffer.alloc(65536);
    }
    source.archive.mockResolvedValueOnce(Readable.from(endless()).pipe(createGzip()));
    await expect(workspace.list(undefined)).rejects.toThrow("over the limit");
    await expect(workspace.list(undefined)).rejects.toThrow("over the limit");
    expect(source.archive).toHaveBeenCalledTimes(1);
  });

  test("a download that breaks off is an error", async () => {
    const { workspace, source } = repository(files);
    async function* broken() {
      yield gzipSync(tarOf(files)).subarray(0, 50);
      throw new Error("connection reset");
    }
    source.archive.mockResolvedValueOnce(Readable.from(broken()));
    await expect(workspace.list(undefined)).rejects.toThrow("connection reset");
  });

  test("too many files, or too large a file, are refused", async () => {
    withLimits({ repositoryFiles: 3, fileBytes: 4 });
    await expect(repository(files).workspace.list(undefined)).rejects.toThrow("limit of 3 files");
    await expect(repository({ a: "12345" }).workspace.read(undefined, { path: "a" })).rejects.toThrow("Files over");
  });

  test("an archive cannot write outside it", async () => {
    const outside = temporaryDir();
    const { workspace } = repository({ a: { link: outside }, "a/b": "x", "a/c": { link: "x" }, "../../d": "x" });
    await expect(workspace.list(undefined)).rejects.toThrow();
    expect(readdirSync(outside)).toEqual([]);
  });
});
