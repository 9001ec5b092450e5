import type { Setup } from "../tree/types.ts";

/** The operator's defaults and ceilings, from which each surface makes a tree's setup. */
export interface Defaults {
  models: Setup["models"];
  budgetMicros: number;
  maxBudgetMicros: number;
  dailyMicros: number;
  maxNodes: number;
  /** Whether a model has a provider and a price. */
  isKnownModel(model: string): boolean;
}

export const MAX_DEPTH = 5;
export const MAX_CALLS = 60;
export const MAX_INSTRUCTION_CHARS = 40_000;

/** A setup with nothing from any repository. `dailyScope` names who shares one daily allowance, if anyone. */
export function defaultSetup(
  { models, budgetMicros, maxBudgetMicros, dailyMicros, maxNodes }: Defaults,
  { dailyScope, ...origin }: Pick<Setup, "place" | "starter" | "surfaces"> & { dailyScope?: string },
): Setup {
  return {
    ...origin,
    instructions: "",
    models,
    budgetMicros,
    maxBudgetMicros,
    daily: dailyScope === undefined ? [] : [{ scope: dailyScope, micros: dailyMicros }],
    maxNodes,
    maxDepth: MAX_DEPTH,
    maxCalls: MAX_CALLS,
    webDomains: [],
    approvePlan: false,
    changeCode: true,
  };
}
