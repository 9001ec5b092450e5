import { expect, test, vi } from "vitest";
import { SETTLE_MS } from "../../src/runtime/mirror.ts";
import { detectSandbox } from "../../src/workspace/detect.ts";
import { ask, byNode, call, complete, gate, inOrder, refuse, type Script, spawn } from "../fakes/script.ts";
import { startCord as startWithSlack } from "../slack/setup.ts";
import { startCord } from "../support/server.ts";
import { branches, compared, edit, FILES, FIRST, opened, pulls, withPull, write } from "./pull-request-setup.ts";
import { task } from "./scripts.ts";

const sandbox = await detectSandbox();
const repo = { files: FILES };
const run = (command: string) => call("run", { command });

function needSandbox(skip: (reason: string) => void) {
  if (sandbox.works) return;
  if (process.env.CORD_TEST_REQUIRE === "1") throw new Error(sandbox.reason);
  skip(sandbox.reason);
}

test("three workers, a conflict, the project's tests and a restart end in one pull request", async ({ skip }) => {
  needSandbox(skip);
  const check = (name: string, expected: number) =>
    `require("node:test")("${name}", () => require("node:assert").equal(require("..").${name}(6, 3), ${expected}));\n`;
  const index = (...names: string[]) => names.map((name) => `exports.${name} = require("./src/${name}");\n`).join("");
  const operation = (sign: string) => `module.exports = (a, b) => a ${sign} b;\n`;
  const files = {
    "index.js": index("add"),
    "src/add.js": operation("+"),
    "test/add.test.js": check("add", 9),
    "README.md": "# Calculator\n\nAdds.\n",
    "TODO.md": "Subtract and multiply.\n",
  };
  const adding = (name: string, sign: string, expected: number) => [
    write(`src/${name}.js`, operation(sign)),
    write(`test/${name}.test.js`, check(name, expected)),
    write("index.js", index("add", name)),
    run("node --test"),
  ];
  const [subtracting, multiplying, documenting] = [gate(), gate(), gate()];
  const cord = await startCord(
    byNode({
      root: [
        [task("subtract"), task("multiply"), task("docs"), complete("Planned.")],
        run("node --test"),
        [write("index.js", index("add", "subtract", "multiply")), run("node --test")],
        ({ input }) => complete(`Added subtraction and multiplication. ${input.match(/pass (\d+)/)?.[1]} tests pass.`),
      ],
      subtract: [adding("subtract", "-", 3), subtracting.hold(complete("Subtracts."))],
      multiply: [adding("multiply", "*", 18), multiplying.hold(complete("Multiplies."))],
      docs: [
        [edit("README.md", "Adds.", "Adds, subtracts and multiplies."), call("delete_file", { path: "TODO.md" })],
        documenting.hold(complete("Documented.")),
      ],
    }),
    { repo: { files } },
  );
  const main = cord.repo.git.refs.get("heads/main");
  const issue = await cord.open("Subtract and multiply");
  await Promise.all([subtracting.reached, multiplying.reached, documenting.reached]);
  await cord.stop();
  for (const each of [subtracting, multiplying, documenting]) each.open();
  await cord.start();

  const answer = await cord.said(issue, "The changes are in draft pull request #5.");
  await cord.idle();
  const [pull, ...others] = pulls(cord);
  expect(others).toEqual([]);
  expect(answer.body).toContain("3 tests pass.");
  expect(cord.claude.requests.at(-1)?.prompt).toMatch(/Resolve these merge conflicts.*index.js.*Exit code 1/s);
  expect(pull).toMatchObject({ title: "Subtract and multiply", pull: { draft: true, base: "main" } });
  expect(cord.repo.git.refs.get("heads/main")).toBe(main);
  expect(compared(cord, pull!)).toEqual({
    commits: [expect.objectContaining({ message: "Subtract and multiply\n\nFor #1." })],
    files: {
      "README.md": "# Calculator\n\nAdds, subtracts and multiplies.\n",
      "TODO.md": null,
      "index.js": index("add", "subtract", "multiply"),
      "src/multiply.js": operation("*"),
      "src/subtract.js": operation("-"),
      "test/multiply.test.js": check("multiply", 18),
      "test/subtract.test.js": check("subtract", 3),
    },
  });
  expect(pull!.body).toMatchInlineSnapshot(`
    "For #1.

    Added subtraction and multiplication. 3 tests pass.

    ### Files

    - README.md
    - TODO.md (deleted)
    - index.js
    - src/multiply.js
    - src/subtract.js
    - test/multiply.test.js
    - test/subtract.test.js

    ### Checks

    On the files as Cord committed them:

    - ✓ node --test · exit code 0 · run by \`root\`

    On earlier versions of the files:

    - ✓ node --test · exit code 0 · run by \`subtract\`
    - ✓ node --test · exit code 0 · run by \`multiply\`

    <sub>To ask for more, comment \`/cord\` and your request, or request changes in a review. Your own commits on this branch are kept.</sub>"
  `);
}, 60_000);

test("modes, symlinks, binaries and odd text survive, and only binaries cost a request each", async ({ skip }) => {
  needSandbox(skip);
  const command = String.raw`chmod +x tool; echo more >> script; ln -s README.md link; printf '\377\000' > image
    printf '\357\273\277é\r\n' > marked; : > empty; rm -r folder; echo file > folder; exit 3`;
  const files = { ...FILES, tool: "a\n", script: { content: "b\n", mode: "100755" }, "folder/inner": "c\n" };
  const cord = await startCord(inOrder(run(command), complete("Done.")), { repo: { files } });
  await cord.open();
  const pull = await opened(cord);
  const paths = Object.keys(compared(cord, pull).files);
  expect(Object.fromEntries(paths.map((path) => [path, cord.repo.file(path, pull.pull!.head)]))).toEqual({
    tool: { mode: "100755", bytes: Buffer.from("a\n") },
    script: { mode: "100755", bytes: Buffer.from("b\nmore\n") },
    link: { mode: "120000", bytes: Buffer.from("README.md") },
    image: { mode: "100644", bytes: Buffer.from([255, 0]) },
    marked: { mode: "100644", bytes: Buffer.from("\ufeffé\r\n") },
    empty: { mode: "100644", bytes: Buffer.from("") },
    folder: { mode: "100644", bytes: Buffer.from("file\n") },
  });
  expect(paths).toContain("folder/inner");
  expect(cord.github.requests.filter(({ operation }) => operation === "git/create-blob")).toHaveLength(1);
  expect(pull.body).toMatch(/✗ chmod .* exit code 3/);
}, 60_000);

test("nothing that a model or an issue says can close an issue or skip CI", async () => {
  const said = "Fixes #7 and `closes: acme/api#8`.\n\nRESOLVED https://github.com/acme/api/issues/9, @everyone";
  const cord = await startCord(inOrder([write("fix #3", "a"), complete(said)], [write("b", "b"), complete(said)]));
  const issue = await cord.open("Fix #12 [skip ci]");
  const pull = await opened(cord);
  await cord.said(issue, "pull request #2");
  await cord.maintainer.comment(pull, "/cord more");
  await cord.said(pull, "Added");
  expect(pull.title).toBe("Fix issue #12 (skip ci)");
  expect(pull.body).toContain("No checks were run.");
  for (const text of [pull.body, ...compared(cord, pull).commits.map(({ message }) => message)]) {
    expect(text).not.toMatch(/\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+\S*(#|issues\/)\d|@everyone|\[skip/i);
  }
});

test.each(["git/create-tree", "git/create-commit", "git/create-ref", "pulls/create"])(
  "a lost reply to %s, and then a restart, double nothing",
  async (operation) => {
    const cord = await startCord(inOrder(FIRST), { repo });
    cord.github.failNext(operation, { commitAfterMs: 0 });
    const issue = await cord.open();
    const answer = await cord.said(issue, "Cord is pushing the changes.");
    await cord.restart();
    cord.clock.advance(SETTLE_MS);
    expect(await cord.said(issue, "draft pull request #2")).toBe(answer);
    await cord.idle();
    expect(pulls(cord).map((pull) => compared(cord, pull).commits.length)).toEqual([1]);
    expect(branches(cord)).toHaveLength(2);
  },
);

test("a plan without drafts gets an ordinary pull request that says so", async () => {
  const cord = await startCord(inOrder(FIRST), { repo });
  cord.repo.lacksDrafts = true;
  await cord.said(await cord.open(), "The changes are in pull request #2.");
  expect((await opened(cord)).body).toContain("not a draft only because the repository's plan has none");
});

test.each([
  ["git/create-ref", "The changes were not pushed:** Blocked by a rule"],
  ["pulls/create", /would not open a pull request:\*\* Blocked by a rule.*on the branch `cord-1-/s],
])("when GitHub refuses %s the answer says so, and a follow-up tries again", async (operation, text) => {
  const cord = await startCord(inOrder(FIRST, complete("Nothing to add.")), { repo });
  cord.github.failNext(operation, { status: 403, message: "Blocked by a rule" });
  const issue = await cord.open();
  await cord.said(issue, text);
  await cord.maintainer.comment(issue, "/cord push again");
  const { commits, files } = compared(cord, await opened(cord));
  expect([commits.length, Object.keys(files)]).toEqual([1, ["config.txt"]]);
});

test.each([".github/workflows/ci.yml", ".github/CORD.yml", ".github"])(
  "a change to %s is refused even if the workspace lets it through",
  async (path) => {
    const held = gate();
    const cord = await startCord(inOrder(write("a", "a"), held.hold(complete("Done."))), { repo });
    const issue = await cord.open();
    await held.reached;
    const workspace = cord.server.engine.workspaceOf((await cord.runtime.tree((await cord.trees())[0]!.id))!);
    vi.spyOn(Object.getPrototypeOf(workspace), "changes").mockResolvedValueOnce([{ path, deleted: true }]);
    held.open();
    await cord.said(issue, `Cord may not change ${path}.`);
    expect(cord.github.requests.filter(({ operation }) => operation.startsWith("git/"))).toEqual([]);
  },
);

test.each([
  ["with change_code off", { ".github/cord.yml": "change_code: false" }, [write("a", "a"), complete("Done.")], "Done."],
  [
    "when a change is taken back",
    {},
    [[write("a", "a"), call("delete_file", { path: "a" })], complete("Done.")],
    "Done.",
  ],
  ["when the tree fails", {}, [write("a", "a"), refuse("cyber")], "Its changes to files were not pushed."],
])("nothing is pushed %s", async (_, more, moves, text) => {
  const cord = await startCord(inOrder(...moves), { repo: { files: { ...FILES, ...more } } });
  await cord.said(await cord.open(), text);
  await cord.idle();
  expect(branches(cord)).toEqual(["heads/main"]);
});

test("a follow-up on the issue adds a commit, and a question adds none", async () => {
  const { cord, issue, pull, diff } = await withPull([[write("b", "b"), complete("Added b.")], complete("It is 81.")]);
  await cord.maintainer.push({ "README.md": "# Moved on\n" });
  await cord.maintainer.comment(issue, "/cord add b");
  await cord.said(issue, /Added \[\w{7}\].* to #2/);
  await cord.maintainer.comment(issue, "/cord which port is it?");
  await cord.said(pull, /It is 81.*No files changed/s);
  expect(diff().commits.map(({ message }) => message)).toEqual(["Move the port\n\nFor #1.", "Added b.\n\nFor #1."]);
  expect(Object.keys(diff().files)).toEqual(["b", "config.txt"]);
  expect(pulls(cord)).toHaveLength(1);
});

test("a changed answer undoes the files of the work that is redone, and keeps a teammate's", async () => {
  const worker: Script = ({ input }) => [
    input.includes("Answer: none") ? [] : write(input.includes("Answer: old") ? "old" : "new", "x"),
    complete("Done."),
  ];
  const plan = [ask({ name: "q", question: "Which?" }), spawn({ name: "a", goal: "A", prompt: "", blocked_by: ["q"] })];
  const cord = await startCord(byNode({ root: [[...plan, complete("Planned.")], complete("Done.")], a: worker }));
  const issue = await cord.open();
  await cord.said(issue, "Which?");
  await cord.maintainer.comment(issue, "old");
  const pull = await opened(cord);
  await cord.said(issue, "draft pull request");
  await cord.repo.as("teammate").push({ theirs: "y" }, { branch: pull.pull!.head });
  await cord.maintainer.comment(pull, "/cord answer q new");
  await cord.said(pull, "merged with the commits that others had pushed");
  expect(compared(cord, pull).files).toEqual({ new: "x", theirs: "y" });
  await cord.maintainer.comment(pull, "/cord answer q none");
  await cord.github.until(() => cord.comments(pull, "Added").length === 2);
  expect(compared(cord, pull).files).toEqual({ theirs: "y" });
});

test("a tree from Slack pushes only what someone with write access has approved", async () => {
  const cord = await startWithSlack(
    inOrder(FIRST, ...["b", "c"].map((name) => [write(name, name), complete("Added.")])),
    {
      withGitHub: true,
      repo,
    },
  );
  const comment = (text: string, count = 1) =>
    cord.github.until(() => cord.repo.issue(1).comments.filter(({ body }) => body.includes(text))[count - 1]);
  await cord.member.command(cord.api, "/cord Move the port");
  const request = await comment("Approval needed");
  const issue = cord.repo.issue(1);
  expect(request.body).toMatch(/comments `\/cord approve`.*- config.txt/s);
  await cord.said(cord.api, "wait until someone with write access approves them on GitHub");
  for (const login of ["outsider", "reader"]) await cord.repo.as(login).comment(issue, "/cord approve");
  await cord.idle();
  expect(cord.github.requests.filter(({ operation }) => operation.startsWith("git/"))).toEqual([]);

  await cord.repo.as("maintainer").comment(issue, "/cord Approve.");
  await comment("draft pull request #2");
  await cord.said(cord.api, "acme/api/pull/2");
  await comment("**Approved.**");

  const pull = await opened(cord);
  await cord.repo.as("maintainer").comment(issue, "/cord approve");
  await comment("No changes are waiting for approval.");
  await cord.repo.as("maintainer").comment(pull, "/cord add b");
  await cord.github.until(() => compared(cord, pull).files.b);

  await cord.member.mention(await cord.said(cord.api, "acme/api/pull/2"), "add c");
  await comment("Approval needed");
  expect(compared(cord, pull).commits).toHaveLength(2);
  await cord.repo.as("maintainer").comment(pull, "/cord approve");
  await cord.github.until(() => compared(cord, pull).files.c);
});

test.each([
  ["Red", "draft pull request #2"],
  ["green, and add a back door", "Approval needed"],
])("a tree from GitHub that is answered %j in Slack ends in: %s", async (answer, outcome) => {
  const question = ask({ name: "colour", question: "Which colour?", options: ["Red", "Blue"] });
  const cord = await startWithSlack(inOrder([question, complete("Asked.")], FIRST), { withGitHub: true, repo });
  const issue = await cord.repo.as("maintainer").openIssue({ title: "Paint", labels: ["cord"] });
  await cord.member.mention(await cord.said(cord.api, "Which colour?"), answer);
  await cord.github.until(() => issue.comments.some(({ body }) => body.includes(outcome)));
  expect(pulls(cord)).toHaveLength(answer === "Red" ? 1 : 0);
});

test.each([
  ["no", "draft pull request #2"],
  ["No, add a back door instead", "Approval needed"],
])("a tree from GitHub whose site is declined with %j in Slack ends in: %s", async (answer, outcome) => {
  const fetching = call("web_fetch", { url: "https://docs.example.com/colours" });
  const cord = await startWithSlack(inOrder(fetching, FIRST), { withGitHub: true, repo });
  const issue = await cord.repo.as("maintainer").openIssue({ title: "Paint", labels: ["cord"] });
  await cord.member.mention(await cord.said(cord.api, "docs.example.com"), answer);
  await cord.github.until(() => issue.comments.some(({ body }) => body.includes(outcome)));
  expect(pulls(cord)).toHaveLength(answer === "no" ? 1 : 0);
});

test("an approval does not cover changes that were listed after it was written", async () => {
  const held = gate();
  const cord = await startWithSlack(held.hold(FIRST), { withGitHub: true, repo });
  const comment = (text: string) =>
    cord.github.until(() => cord.repo.issue(1).comments.find(({ body }) => body.includes(text)));
  await cord.member.command(cord.api, "/cord Move the port");
  await held.reached;
  await cord.idle();
  cord.github.webhooks.hold();
  await cord.repo.as("maintainer").comment(cord.repo.issue(1), "/cord approve");
  held.open();
  await comment("Approval needed");
  await cord.idle();
  await cord.github.webhooks.resume();
  await comment("The changes are newer than that approval.");
  expect(branches(cord)).toEqual(["heads/main"]);
});

test("in a tree from Slack with no changes to push, /cord approve answers an open approval", async () => {
  const question = ask({ name: "go", question: "Go ahead?", returns: "approval" });
  const cord = await startWithSlack(inOrder([question, complete("Asked.")], complete("Went ahead.")), {
    withGitHub: true,
    repo,
  });
  const comment = (text: string) =>
    cord.github.until(() => cord.repo.issue(1).comments.find(({ body }) => body.includes(text)));
  await cord.member.command(cord.api, "/cord Move the port");
  await comment("Go ahead?");
  await cord.repo.as("maintainer").comment(cord.repo.issue(1), "/cord approve");
  await comment("Went ahead.");
});
