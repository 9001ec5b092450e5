import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Workspaces } from "../../src/workspace/workspace.ts";
import { repository, temporaryDir, withLimits } from "./fixture.ts";

const poem = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

function poems() {
  const fixture = repository({ poem, image: Buffer.from("\0a"), "folder/file": "x" });
  const edit = (head, oldText, newText) => fixture.workspace.edit(head, { path: "poem", oldText, newText });
  return { ...fixture, edit, merge: (ours, theirs) => fixture.workspace.merge(ours, theirs, "worker") };
}

describe("changing files", () => {
  test("modes, line endings and byte order marks survive", async () => {
    const { workspace, write, diff } = repository({ run: { script: "a\n" }, dos: "\uFEFFa\r\nb\r\nc\nd\r\n" });
    expect(await workspace.changes(await write(undefined, "run", "b\n"))).toMatchObject([{ mode: "100755" }]);
    const edited = await workspace.edit(undefined, { path: "dos", oldText: "a\nb", newText: "$&\ny" });
    expect(await diff(edited)).toEqual({ dos: "\uFEFF$&\r\ny\r\nc\nd\r\n" });
    expect(await diff(await write(undefined, "dos", "z\n"))).toEqual({ dos: "\uFEFFz\r\n" });
  });

  test("mistakes say what to do", async () => {
    const { workspace, write, edit } = poems();
    await expect(edit(undefined, "e\n", "")).rejects.toThrow("more than once");
    await expect(edit(undefined, "ten", "")).rejects.toThrow("is not in poem");
    await expect(write(undefined, "folder", "")).rejects.toThrow("is a folder");
    await expect(write(undefined, "poem/x", "")).rejects.toThrow("poem is a file");
    await expect(workspace.delete(undefined, { path: "nothing" })).rejects.toThrow("does not exist");
    withLimits({ changedFiles: 1 });
    await expect(write(await write(undefined, "a", ""), "b", "")).rejects.toThrow("limited to 1 files");
  });

  test("changes that cancel out are not changes", async () => {
    const { workspace, write, edit, diff } = poems();
    const head = await write(await edit(await edit(undefined, "one", "1"), "1", "one"), "new", "x");
    expect(await diff(await workspace.delete(head, { path: "new" }))).toEqual({});
  });

  test.each([".github/workflows/new.yml", ".GitHub/Cord.YML", "ci/ci.yml", "settings.yml", ".github/cord.yml/x"])(
    "%s cannot be written",
    async (path) => {
      const { write } = repository({
        ".github/workflows/ci.yml": "",
        ".github/cord.yml": { link: "../settings.yml" },
        "settings.yml": "",
        ci: { link: ".github/workflows" },
      });
      await expect(write(undefined, path, "x")).rejects.toThrow(/protected|is a file/);
      expect(await write(undefined, ".github/CODEOWNERS", "x")).toBeDefined();
    },
  );
});

describe("merging", () => {
  test("separate changes combine, once", async () => {
    const { edit, merge, diff } = poems();
    const [a, b] = [await edit(undefined, "one", "1"), await edit(undefined, "seven", "7")];
    const { head, conflicts } = await merge(a, b);
    expect(conflicts).toEqual([]);
    expect((await diff(head)).poem).toBe("1\ntwo\nthree\nfour\nfive\nsix\n7\n");
    expect(await merge(head, b)).toEqual({ head, conflicts: [] });
    expect(await merge(a, head)).toEqual({ head, conflicts: [] });
  });

  test("changes to different files need no copy of the repository", async () => {
    const { write, source, blobs } = poems();
    const [a, b] = [await write(undefined, "a", "a"), await write(undefined, "b", "b")];
    const elsewhere = new Workspaces({ cacheDir: temporaryDir(), blobs }).of(source);
    expect(await elsewhere.changes((await elsewhere.merge(a, b, "b")).head)).toHaveLength(2);
    expect(source.archive).toHaveBeenCalledTimes(1);
  });

  test("a conflict is marked until someone resolves it, and is then never met again", async () => {
    const { workspace, edit, write, merge, diff } = poems();
    const [a, b] = [await edit(undefined, "one", "A"), await edit(undefined, "one", "B")];
    const met = await merge(a, b);
    expect(met.conflicts).toEqual([expect.stringMatching(/^poem: you and worker changed the same lines/)]);
    expect(await workspace.unresolved(await edit(met.head, "six", "6"))).toEqual(["poem"]);
    const resolved = await write(met.head, "poem", poem.replace("one", "AB"));
    expect(await workspace.unresolved(resolved)).toEqual([]);

    for (const bystander of [await merge(a, b), await merge(b, a)]) {
      const { head, conflicts } = await merge(await edit(bystander.head, "seven", "7"), resolved);
      expect(conflicts).toEqual([]);
      expect((await diff(head)).poem).toBe("AB\ntwo\nthree\nfour\nfive\nsix\n7\n");
    }
    const all = [a, b, resolved].map((head) => ({ head, label: "worker" }));
    expect(await workspace.mergeAll(undefined, all)).toEqual({ head: resolved, conflicts: [] });
    const otherwise = await write((await merge(b, a)).head, "poem", poem.replace("one", "BA"));
    expect((await merge(resolved, otherwise)).conflicts).toHaveLength(1);
  });

  test("every other kind of conflict is reported", async () => {
    const { workspace, write, edit, merge, diff } = poems();
    const meet = async (ours, theirs) => merge(await ours, await theirs);
    const [deleted, edited] = [workspace.delete(undefined, { path: "poem" }), edit(undefined, "one", "1")];
    expect((await meet(deleted, edited)).conflicts[0]).toMatch("poem: you deleted it");
    expect((await meet(edited, deleted)).conflicts[0]).toMatch("worker deleted it");
    const [x, y] = [write(undefined, "image", "\0x"), write(undefined, "image", "\0y")];
    expect((await meet(x, y)).conflicts[0]).toMatch("cannot be merged as text");
    const [xy, yx] = [await meet(x, y), await meet(y, x)];
    expect((await merge(xy.head, yx.head)).conflicts).toHaveLength(1);
    const added = write(undefined, "new", "a\n");
    expect((await meet(added, write(undefined, "new", "b\n"))).conflicts[0]).toMatch("both created it");
    const clash = await meet(added, write(undefined, "new/file", "b\n"));
    expect(clash.conflicts[0]).toMatch("new: it is a file");
    expect(await diff(clash.head)).toEqual({ "new/file": "b\n", "new~conflict": "a\n" });
  });

  test("a pick takes one difference, and in reverse undoes it so that it can be redone", async () => {
    const { workspace, write, merge, diff } = poems();
    const failed = await write(undefined, "half-done", "x");
    const child = await write(failed, "done", "y");
    expect(await diff((await workspace.pick(undefined, { from: failed, to: child }, "child")).head)).toEqual({
      done: "y",
    });
    const undone = await workspace.pick(child, { from: child, to: failed }, "child");
    expect(await diff(undone.head)).toEqual({ "half-done": "x" });
    const redone = await merge(undone.head, await write(failed, "done", "y"));
    expect(await diff(redone.head)).toEqual({ "half-done": "x", done: "y" });
  });

  test("workers that each own a file never conflict, however they merge", async () => {
    const { write, merge, diff } = poems();
    const worker = fc.nat(3);
    const property = fc.asyncProperty(
      fc.array(fc.tuple(worker, worker), { size: "medium", maxLength: 40 }),
      async (steps) => {
        const heads: any[] = [];
        const expected = {};
        for (const [step, [a, b]] of steps.entries()) {
          if (a === b) {
            expected[`file${a}`] = `${step}`;
            heads[a] = await write(heads[a], `file${a}`, `${step}`);
          } else {
            const merged = await merge(heads[a], heads[b]);
            expect(merged.conflicts).toEqual([]);
            heads[a] = merged.head;
          }
        }
        let all;
        for (const head of heads) all = (await merge(all, head)).head;
        expect(await diff(all)).toEqual(expected);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });
});
