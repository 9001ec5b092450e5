import { expect, test } from "vitest";
import { byNode, call, complete } from "../fakes/script.ts";
import { type Cord, startCord } from "../support/server.ts";
import { asking, done } from "./scripts.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const png = (tail = "") => Buffer.concat([Buffer.from(PIXEL, "base64"), Buffer.from(tail)]);
const upload = (cord: Cord, tail = "") => cord.repo.attach("shot.png", png(tail), "image/png");
const lastRequest = (cord: Cord) => JSON.stringify(cord.claude.requests.at(-1)!.body);
const sawImage = (cord: Cord, tail = "") => lastRequest(cord).includes(`"${png(tail).toString("base64")}"`);

test("a bug report with a screenshot, a link to another issue and a failing CI run", async () => {
  const cord = await startCord(
    byNode({
      root: [
        ({ input }) => [
          call("read_issue", { number: Number(/issues\/(\d+)/.exec(input)![1]) }),
          call("read_ci_log", { run: Number(/runs\/(\d+)/.exec(input)![1]) }),
        ],
        ({ input }) => complete(`${/since v\d/.exec(input)}: ${/TypeError.*/.exec(input)}`),
      ],
    }),
  );
  const reporter = cord.repo.as("outsider");
  await reporter.openIssue({ title: "Totals", body: "Wrong since v2" });
  const log = "npm test\nTypeError: total is undefined\n##[error]Process completed with exit code 1.";
  const run = await cord.maintainer.finishRun({ jobs: [{ name: "test", conclusion: "failure", log }] });
  const web = `${cord.github.url}/acme/api`;
  const issue = await reporter.openIssue({
    title: "The cart is blank",
    body: `<img width="600" alt="Image" src="${upload(cord)}" />\n\nLike ${web}/issues/1. See ${web}/actions/runs/${run.id}`,
  });
  await cord.maintainer.label(issue, "cord");

  await cord.said(issue, "since v2: TypeError: total is undefined");
  expect(sawImage(cord)).toBe(true);
  expect(lastRequest(cord)).not.toMatch(/jwt=|\/signed\//);
});

test("text files and the author's earlier comments count, and what could not be read is named", async () => {
  const cord = await startCord(done, { repo: { private: false } });
  const file = (name: string, content: string) => `[${name}](${cord.repo.attach(name, content, "text/plain")})`;
  const elsewhere = `![](${cord.claude.url}/elsewhere.png)`;
  const body = [file("app.log", "Out of memory"), file("core.zip", "PK\0"), elsewhere].join("\n");
  const issue = await cord.repo.as("outsider").openIssue({ title: "Crash", body });
  await cord.repo.as("outsider").comment(issue, `![](${upload(cord, "author")})`);
  await cord.repo.as("stranger").comment(issue, `![](${upload(cord, "stranger")})`);
  await cord.maintainer.label(issue, "cord");

  const status = await cord.said(issue, "Cord has finished");
  expect(lastRequest(cord)).toContain("Out of memory");
  expect([sawImage(cord, "author"), sawImage(cord, "stranger")]).toEqual([true, false]);
  expect(status.body).toContain("Could not read core.zip: it is neither text nor");
  expect(status.body).toContain("Could not read elsewhere.png: it is kept on a host that Cord does not fetch from");
  const downloads = cord.github.requests.filter(({ operation }) => operation === "download");
  expect(new Set(downloads.map(({ installation }) => installation))).toEqual(new Set([undefined]));
});

test("an image that is hidden, or added after the label, is not read", async () => {
  const cord = await startCord(done);
  const body = `![](${upload(cord, "seen")})\n\n<!-- ![](${upload(cord, "hidden")}) -->`;
  const issue = await cord.repo.as("outsider").openIssue({ title: "Look", body });
  cord.github.webhooks.hold();
  await cord.maintainer.label(issue, "cord");
  await cord.repo.as("outsider").edit(issue, { body: `![](${upload(cord, "later")})\n\n${body}` });
  await cord.github.webhooks.resume();
  await cord.said(issue, "All done.");
  expect(["seen", "hidden", "later"].map((tail) => sawImage(cord, tail))).toEqual([true, false, false]);
});

test("an answer and guidance bring their images, and an outsider's comment costs no download", async () => {
  const { cord, issue } = await asking([{ name: "look", question: "What do you see?" }]);
  await cord.repo.as("outsider").comment(issue, `/cord answer look ![](${upload(cord)})`);
  await cord.idle();
  expect(cord.github.requests.filter(({ operation }) => operation === "download")).toEqual([]);

  await cord.maintainer.comment(issue, `<img alt="Image" src="${upload(cord, "answer")}" />`);
  await cord.said(issue, "### Answer");
  expect(sawImage(cord, "answer")).toBe(true);

  const log = cord.repo.attach("app.log", "Private", "text/plain");
  await cord.maintainer.comment(issue, `/cord And this?\n\n![](${upload(cord, "guidance")})\n[app.log](${log})`);
  await cord.said(issue, "Could not read app.log");
  await cord.github.until(() => cord.comments(issue, "### Answer").length === 2);
  expect(sawImage(cord, "guidance")).toBe(true);
});
