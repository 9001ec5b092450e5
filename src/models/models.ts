import * as z from "zod";
import { Backoff, type Clock } from "./backoff.ts";
import type { Claude, ClaudeSettings } from "./claude.ts";
import type { Compatible } from "./openai.ts";
import { costMicros, NO_USAGE, type Prices, priceTable } from "./prices.ts";
import { research, researchReserveMicros } from "./research.ts";
import { ModelError, type ModelRequest, type ModelSpec, type Models, type Reply } from "./types.ts";

/** OpenAI-compatible endpoints. The model id `NAME/model` goes to the one called NAME. */
export const providersSchema = z.record(
  z.string().regex(/^[\w.-]+$/, "A provider's name may hold only letters, digits, dots, dashes and underscores"),
  z.strictObject({ baseUrl: z.url({ protocol: /^https?$/ }), apiKey: z.string().trim().min(1).optional() }),
);
type Providers = z.infer<typeof providersSchema>;

export interface ModelsOptions {
  claude?: ClaudeSettings;
  providers?: Providers;
  prices?: Prices;
  clock: Clock;
}

interface Provider {
  backoff: Backoff;
  call(request: ModelRequest, onStart: () => void): Promise<Reply>;
}

function claudeProvider(settings: ClaudeSettings, clock: Clock): Provider & { client: Promise<Claude> } {
  // Loads while the caller gets on with its own start-up.
  const client = import("./claude.ts").then(({ Claude }) => new Claude(settings));
  return {
    client,
    backoff: new Backoff({ name: "Claude", apiKey: settings.apiKey, keySetting: "ANTHROPIC_API_KEY" }, clock),
    call: async (request, onStart) => (await client).reply(request, onStart),
  };
}

function compatibleProvider(name: string, settings: Providers[string], clock: Clock): Provider {
  const account = { name: `Provider "${name}"`, apiKey: settings.apiKey, keySetting: "that provider's apiKey" };
  let client: Promise<Compatible> | undefined;
  return {
    backoff: new Backoff(account, clock),
    async call(request, onStart): Promise<Reply> {
      // Loaded on first use, so that those who use only Claude start sooner.
      client ??= import("./openai.ts").then(({ Compatible }) => new Compatible(settings));
      return (await client).call({ ...request, model: request.model.slice(name.length + 1) }, onStart);
    },
  };
}

/** Undefined for a Claude model. */
export function providerName(model: string): string | undefined {
  return model.includes("/") ? model.split("/")[0] : undefined;
}

export function createModels({ clock, prices = {}, providers = {}, ...options }: ModelsOptions): Models {
  const table = priceTable(prices);
  const claude = options.claude && claudeProvider(options.claude, clock);
  const others = new Map(
    Object.entries(providers).map(([name, each]) => [name, compatibleProvider(name, each, clock)]),
  );

  function spec(model: string): ModelSpec | undefined {
    const name = providerName(model);
    return name === undefined || others.has(name) ? table.get(model) : undefined;
  }

  function requireSpec(model: string): ModelSpec {
    const found = spec(model);
    if (found) return found;
    const message = `Cord has no provider or price for the model "${model}". The operator must add it or choose another.`;
    throw new ModelError("rejected", message, false);
  }

  function requireClaude(): NonNullable<typeof claude> {
    if (claude) return claude;
    throw new ModelError("account", "Claude has no API key. The operator must set ANTHROPIC_API_KEY.", false, 60_000);
  }

  return {
    spec,

    async call(request) {
      const price = requireSpec(request.model);
      const provider = others.get(providerName(request.model) ?? "") ?? requireClaude();
      const reply = await provider.backoff.run(request.signal, (onStart) =>
        provider.call(request, () => {
          onStart();
          request.onStart?.();
        }),
      );
      const usage = reply.usage === NO_USAGE ? reply.usageBound : reply.usage;
      return { ...reply, costMicros: usage && costMicros(price, usage) };
    },

    async research(request) {
      const price = requireSpec(request.model);
      if (providerName(request.model)) throw new ModelError("rejected", "Only Claude can search or fetch.", false);
      const { backoff, client } = requireClaude();
      return research(request, price, (params) =>
        backoff.run(request.signal, async (onStart) => (await client).stream(params, request.signal, onStart)),
      );
    },

    researchReserveMicros(model) {
      const price = spec(model);
      return claude && price && !providerName(model) ? researchReserveMicros(price) : undefined;
    },
  };
}
