import { randomUUID } from "node:crypto";
import * as z from "zod";
import { ModelError, type Models } from "../models/types.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Slots } from "../runtime/slots.ts";
import { Deferred } from "../runtime/surface.ts";
import { defineTool, type ToolContext, ToolError, type ToolSource } from "../runtime/tool.ts";
import { turnOf } from "../tree/conversation.ts";
import type { Tree } from "../tree/tree.ts";
import type { Output } from "../tree/types.ts";

const MAX_SOURCES = 5;

function mayFetchFreely({ header, setup }: Tree, host: string): boolean {
  return (
    !header.repository?.private || setup.webDomains.some((domain) => host === domain || host.endsWith(`.${domain}`))
  );
}

export function webTools(runtime: Runtime, models: Models, slots: Slots): ToolSource {
  // The cheapest model that can, because the API puts no hard bound on these requests.
  const researcherFor = ({ setup }: Tree): string | undefined =>
    [setup.models.fast, setup.models.standard, setup.models.deep].find(
      (model) => models.researchReserveMicros(model) !== undefined,
    );

  async function research(
    request: { query: string } | { url: string; question: string },
    context: ToolContext,
  ): Promise<Output> {
    const { tree, node, signal } = context;
    const model = researcherFor(tree) ?? "";
    const call = { ...turnOf(node), callId: randomUUID() };
    const reserved = await runtime.submit(tree.id, {
      type: "reserve",
      ...call,
      micros: models.researchReserveMicros(model) ?? 0,
    });
    if (reserved.status === "refused") throw new ToolError(reserved.reason);
    const mayGo = reserved.tree.node(node.id).calls.some(({ id }) => id === call.callId);
    if (!mayGo) throw new Deferred(runtime.clock.now());
    let costMicros: number | undefined;
    try {
      const findings = await models.research({ ...request, model, signal });
      costMicros = findings.costMicros;
      const list = findings.sources.map(({ title, url }) => `- ${title}: ${url}`).join("\n");
      const sources = findings.sources.slice(0, MAX_SOURCES).map(({ url }) => url);
      return { text: list ? `${findings.text}\n\nSources:\n${list}` : findings.text, sources };
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      if (!error.billed) costMicros = 0;
      throw new ToolError(error.message);
    } finally {
      await runtime.submit(tree.id, { type: "ended", ...call, costMicros });
    }
  }

  const tools = [
    defineTool({
      name: "web_search",
      description: "Search the web, and get findings with their sources.",
      input: z.strictObject({ query: z.string().trim().min(1).max(1_000) }),
      effect: "repeatable",
      run: (input, context) => slots.run(context.tree.id, context.signal, () => research(input, context)),
    }),
    defineTool({
      name: "web_fetch",
      description:
        "Read one web page, and get what it says about your question. A person may have to approve the site first.",
      input: z.strictObject({
        url: z.url({ protocol: /^https?$/ }).max(2_000),
        question: z.string().max(1_000).optional(),
      }),
      effect: "repeatable",
      async approval({ url }, { tree, node }) {
        const { hostname } = new URL(url);
        if (mayFetchFreely(tree, hostname)) return undefined;
        const question = `May this tree fetch pages from \`${hostname}\`? ${node.name} wants to. The repository is private, and a URL can carry its contents out.`;
        return { subject: `domain:${hostname}`, question };
      },
      run: ({ url, question = "What does the page say?" }, context) =>
        slots.run(context.tree.id, context.signal, () => research({ url: new URL(url).href, question }, context)),
    }),
  ];
  return (tree) => (researcherFor(tree) ? tools : []);
}
