import { text } from "node:stream/consumers";
import { createEngine } from "../engine.ts";
import { createLog } from "../log.ts";
import { Claude } from "../models/claude.ts";
import { providerName } from "../models/models.ts";
import type { Env } from "../runtime/env.ts";
import { readSettings, type Settings } from "../settings.ts";
import { IN_MEMORY } from "../store/sqlite.ts";
import { type Finding, failureOf, TIMEOUT_MS } from "./check.ts";

/** Asks the model's provider about it, which needs the key and costs nothing. Rejects if the answer is no. */
export async function askForModel({ claude, providers }: Settings, model: string): Promise<void> {
  const provider = providers?.[providerName(model) ?? ""];
  const options = { signal: AbortSignal.timeout(TIMEOUT_MS) };
  const request = provider
    ? new (await import("../models/openai.ts")).Compatible(provider).models.list(options)
    : claude && new Claude(claude).get(`/v1/models/${encodeURIComponent(model)}`, options);
  const body = (await request?.asResponse())?.body;
  if (body) await text(body);
}

async function checkModel(settings: Settings, model: string): Promise<Finding> {
  const provider = providerName(model);
  const [name, key, address] = provider
    ? [provider, "its apiKey in CORD_CONFIG's file", "its baseUrl in CORD_CONFIG's file"]
    : ["Claude", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"];
  try {
    await askForModel(settings, model);
    return { level: "ok", text: provider ? `${name} answers, for ${model}.` : `The key can use ${model}.` };
  } catch (error) {
    const { status } = error as { status?: number };
    if (status === 401 || status === 403) {
      return { level: "FAIL", text: `${name} does not accept the key.`, fix: `Create a key, and set it as ${key}.` };
    }
    if (status !== 404) {
      const fix = `Check ${address} and this machine's network, or try again later.`;
      return { level: "FAIL", text: `${name} could not be asked (${failureOf(error)}).`, fix };
    }
    return provider
      ? { level: "warn", text: `${name} lists no models, so its key is unchecked.`, fix: `Check ${address}.` }
      : {
          level: "FAIL",
          text: `Claude does not offer ${model} to this key.`,
          fix: `Name another in CORD_MODEL, CORD_MODEL_FAST or CORD_MODEL_DEEP, or check ${address}.`,
        };
  }
}

export async function checkModels(env: Env): Promise<Finding[]> {
  const settings = readSettings(env);
  // Starting an engine with nothing in it finds what would stop the real one, such as a model with no price.
  const empty = { ...settings, databaseUrl: IN_MEMORY, mcpServers: undefined };
  await (await createEngine(empty, { lane: "doctor", log: createLog("silent") })).close(0);
  const findings = await Promise.all(Object.values(settings.models).map((model) => checkModel(settings, model)));
  return [...new Map(findings.map((finding) => [finding.text, finding])).values()];
}
