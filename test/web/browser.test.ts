import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { tokenHolders } from "../../src/web/inspector.ts";
import { byNode, complete, EXAMPLE_GOAL, exampleTree, say, spawn } from "../fakes/script.ts";
import { startEngine } from "../support/engine.ts";
import { startInspector } from "./support.ts";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
  .find(existsSync);

describe.skipIf(!executablePath && process.env.CORD_TEST_REQUIRE !== "1")(
  "the inspector (needs chromium on PATH)",
  () => {
    let browser: Browser;
    beforeAll(async () => {
      if (!executablePath) throw new Error("chromium is not on PATH.");
      browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"], env: {} });
    });
    afterAll(() => browser?.close());

    /** Fails on any script error, breach of the content security policy, or request to another origin. */
    async function visit(url: string, options = {}) {
      const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
      const problems: string[] = [];
      page.on("pageerror", (error) => problems.push(error.message));
      page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && problems.push(message.text()));
      page.on("request", (request) => request.url().startsWith(new URL(url).origin) || problems.push(request.url()));
      onTestFinished(async () => {
        await page.close();
        expect(problems).toEqual([]);
      });
      await page.goto(url);
      return page;
    }

    async function photograph(page: any, name: string, fullPage = true) {
      const folder = process.env.CORD_TEST_SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage });
    }

    test("a person follows a live tree by keyboard, and keeps their place as it changes", async () => {
      const cord = await startEngine(exampleTree);
      const run = await cord.start(EXAMPLE_GOAL);
      await run.until((tree) => tree.named("research")?.result && tree.named("users")?.state === "waiting");
      const page = await visit(await startInspector(cord.engine.runtime));
      await photograph(page, "list");
      const tabTo = async (id: string) => {
        for (let presses = 0; presses < 20; presses++) {
          await page.keyboard.press("Tab");
          if (await page.locator(`#${id}:focus`).count()) return;
        }
        throw new Error(`Tab does not reach ${id}.`);
      };
      await tabTo(`tree-${run.id}`);
      await page.keyboard.press("Enter");
      await page.getByText("waiting for maintainer").waitFor();
      await photograph(page, "waiting");

      await page.setViewportSize({ width: 1280, height: 400 });
      await tabTo("node-5");
      const top = async () => (await page.locator("#node-5").boundingBox())!.y;
      const before = await top();
      await run.answer("1K-10K");
      await page.getByText("At 1K-10K concurrent users").waitFor();
      expect(await page.locator("#node-5:focus").count()).toBe(1);
      expect(Math.abs((await top()) - before)).toBeLessThan(2);
      await page.setViewportSize({ width: 1280, height: 900 });
      await photograph(page, "light");

      await page.keyboard.press("Enter");
      await page.getByRole("heading", { name: "#5 Comparative analysis" }).waitFor();
      await page.getByText("System prompt", { exact: true }).press("Enter");
      await run.send({ type: "guide", node: "analysis", text: "Mention caching." });
      await page.getByText("Mention caching.").first().waitFor();
      expect(await page.locator("details[open] > summary").allTextContents()).toEqual(["System prompt"]);
      await page.getByText("System prompt", { exact: true }).press("Enter");
      await photograph(page, "node");
    });

    test("once signed in with the token, the page stays live", async () => {
      const cord = await startEngine(exampleTree);
      const url = await startInspector(cord.engine.runtime, tokenHolders("pässword"));
      const page = await visit(url, { httpCredentials: { username: "operator", password: "pässword" } });
      await page.getByText("No trees yet.").waitFor();
      await cord.start(EXAMPLE_GOAL);
      await expect.poll(() => page.getByRole("link", { name: EXAMPLE_GOAL }).count(), { timeout: 20_000 }).toBe(1);
    });

    test("markup from a person or a model is shown as text", async () => {
      const markup = `</pre></title></svg>"'><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`;
      const cord = await startEngine(
        byNode({
          root: [
            [say(markup), spawn({ name: "child", goal: markup, prompt: markup }), complete("Planned.")],
            complete(markup),
          ],
          child: complete(markup),
        }),
      );
      const run = await cord.start(markup);
      await run.finished();
      const url = await startInspector(cord.engine.runtime);
      const page = await visit(url);
      for (const path of ["", `/trees/${run.id}`, `/trees/${run.id}/nodes/1`, `/trees/${run.id}/nodes/2`]) {
        await page.goto(url + path);
        expect(await page.locator("main").innerText()).toContain(markup);
        expect(await page.locator("img, body script").count()).toBe(0);
      }
    });

    test("a tree of 500 nodes is all there, in dark mode", async () => {
      const children = (count: number, stem: string, chained: boolean) => [
        Array.from({ length: count }, (_, at) =>
          spawn({
            name: `${stem}-${at}`,
            goal: `Review part ${at} of ${stem}`,
            prompt: "Review it.",
            blocked_by: chained && at % 3 > 0 ? [`${stem}-${at - 1}`] : [],
          }),
        ),
        complete("Planned."),
      ];
      const cord = await startEngine(
        ({ node, index }) => {
          if (index > 0 || /-\d+-/.test(node)) return complete("Nothing found.");
          return node === "root" ? children(20, "area", false) : children(24, node, true);
        },
        { env: { CORD_MAX_NODES: "600", CORD_BUDGET: "50" } },
      );
      const run = await cord.start("Review every module");
      await run.finished();
      const page = await visit(`${await startInspector(cord.engine.runtime)}/trees/${run.id}`, { colorScheme: "dark" });
      expect(await page.locator(".timeline tbody tr").count()).toBe(501);
      expect(await page.locator(".graph a").count()).toBe(501);
      expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(18, 21, 26)");
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(1280);
      await page.setViewportSize({ width: 1280, height: 1700 });
      await photograph(page, "dark-500", false);
    });
  },
);
