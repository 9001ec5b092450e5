import type { Tariff } from "./commands.ts";
import { type Draft, Refusal } from "./draft.ts";
import { finish, finishQuestion, releaseHolds } from "./lifecycle.ts";
import { isCordsOwn, isFinished, type Tree } from "./tree.ts";
import { type Call, type Hold, type Node, type NodeId, type Person, ROOT, type Size } from "./types.ts";
import { formatDollars, formatTime } from "./view.ts";

export const BUDGET_SUBJECT = "budget";
const WRAP_UP = "Wrap up with what there is";
const DAY_MS = 86_400_000;
const OTHER_TREES_RETRY_MS = 2_000;

export function dayOf(now: number): string {
  return new Date(now).toISOString().slice(0, 10);
}

/** A token is never smaller than a byte, so this can only be too high. */
export function mostTokens(size: Size, tariff: Tariff): number {
  const { counted } = size;
  if (counted?.model === tariff.model) return counted.tokens + size.bytes - counted.bytes;
  return Math.max(tariff.preambleBytes + size.bytes, counted?.tokens ?? 0);
}

function priceFactor(tariff: Tariff, promptTokens: number): number {
  return tariff.longPrompt && promptTokens > tariff.longPrompt.aboveTokens ? tariff.longPrompt.factor : 1;
}

export function worstCase(tariff: Tariff, promptTokens: number, outputTokens: number): number {
  return Math.ceil((promptTokens * tariff.input + outputTokens * tariff.output) * priceFactor(tariff, promptTokens));
}

export function affordableOutput(tariff: Tariff, promptTokens: number, micros: number): number {
  const left = micros - worstCase(tariff, promptTokens, 0);
  if (left < 0) return 0;
  return tariff.output === 0 ? Infinity : Math.floor(left / (tariff.output * priceFactor(tariff, promptTokens)));
}

/** What the tree's own budget has free. Part of it is kept for the root to wrap up with. */
export function freeInTree({ header }: Tree): number {
  const keptBack = Math.min(header.budgetMicros / 2, Math.max(header.budgetMicros / 10, header.wrapUpMicros));
  return Math.floor(
    header.budgetMicros - header.spentMicros - header.reservedMicros - (header.wrappingUp ? 0 : keptBack),
  );
}

/** What the tightest daily allowance has free, and how much of it calls in flight may give back. */
export function freeToday(draft: Draft): { freeMicros: number; reservedMicros: number } {
  let tightest = { freeMicros: Infinity, reservedMicros: 0 };
  for (const { scope, micros } of draft.setup.daily) {
    const { spentMicros = 0, reservedMicros = 0 } = draft.facts.today.get(scope) ?? {};
    const freeMicros = micros - spentMicros - reservedMicros;
    if (freeMicros < tightest.freeMicros) tightest = { freeMicros, reservedMicros };
  }
  return tightest;
}

export function reserve(draft: Draft, id: NodeId, call: Omit<Call, "day">): void {
  const day = dayOf(draft.now);
  draft.update(id, { calls: [...draft.node(id).calls, { ...call, day }] });
  draft.updateHeader({ reservedMicros: draft.header.reservedMicros + call.reservedMicros });
  draft.spend.push({ day, spentMicros: 0, reservedMicros: call.reservedMicros });
}

/** For a tool that costs money. The node waits if other calls are in the way, and is refused if nothing would help. */
export function reserveExtra(draft: Draft, id: NodeId, call: Omit<Call, "day">): void {
  const today = freeToday(draft);
  const inTree = budgetQuestion(draft) ? 0 : freeInTree(draft);
  if (call.reservedMicros <= Math.min(inTree, today.freeMicros)) reserve(draft, id, call);
  else if (
    call.reservedMicros > Math.min(inTree + draft.header.reservedMicros, today.freeMicros + today.reservedMicros)
  ) {
    throw new Refusal("The budget has no room for this. Carry on with what you know.");
  } else draft.update(id, { hold: call.reservedMicros > inTree ? holdForSettling(draft) : holdForDay(draft) });
}

/** Replaces a reservation by the real cost, or by all of it when that is unknown. */
export function charge(draft: Draft, id: NodeId, call: Call, costMicros: number = call.reservedMicros): void {
  const node = draft.node(id);
  draft.update(id, { calls: node.calls.filter((other) => other !== call), costMicros: node.costMicros + costMicros });
  draft.updateHeader({
    spentMicros: draft.header.spentMicros + costMicros,
    reservedMicros: draft.header.reservedMicros - call.reservedMicros,
  });
  draft.spend.push({ day: call.day, spentMicros: costMicros, reservedMicros: -call.reservedMicros });
  if (draft.header.starved) releaseHolds(draft);
}

export function holdForSettling(draft: Draft): Hold {
  draft.updateHeader({ starved: true });
  return { reason: "other calls to finish, to stay within the budget" };
}

export function holdForDay(draft: Draft): Hold {
  if (freeToday(draft).reservedMicros > 0) {
    return {
      reason: "other calls to finish, to stay within the daily budget",
      until: draft.now + OTHER_TREES_RETRY_MS,
    };
  }
  const until = (Math.floor(draft.now / DAY_MS) + 1) * DAY_MS;
  return { reason: `the daily budget to renew, at ${formatTime(until)}`, until };
}

export function budgetQuestion(tree: Tree): Node | undefined {
  return tree.questions().find((node) => node.question?.subject === BUDGET_SUBJECT && !isFinished(node));
}

function topUpMicros({ setup, header }: Tree): number {
  return Math.min(setup.budgetMicros, setup.maxBudgetMicros - header.budgetMicros);
}

export function holdForMoreBudget(draft: Draft): Hold {
  if (!budgetQuestion(draft)) {
    const { spentMicros, budgetMicros } = draft.header;
    const topUp = topUpMicros(draft);
    draft.create({
      kind: "ask",
      name: draft.freeName("budget"),
      parent: ROOT,
      goal: `The next step does not fit the budget: ${formatDollars(spentMicros)} of ${formatDollars(budgetMicros)} is spent. What now?`,
      question: { subject: BUDGET_SUBJECT, options: topUp > 0 ? [`Add ${formatDollars(topUp)}`, WRAP_UP] : [WRAP_UP] },
    });
  }
  return { reason: "a decision on the budget" };
}

export function decideBudget(draft: Draft, asked: Node, text: string, by: Person): void {
  const options = asked.question?.options ?? [];
  if (text === WRAP_UP || /^wrap[\s-]*(it )?up\W*$/i.test(text)) {
    finishQuestion(draft, asked, WRAP_UP, by);
    wrapUp(draft);
  } else if (options.includes(text)) {
    setBudget(draft, draft.header.budgetMicros + topUpMicros(draft), by);
  } else {
    throw new Refusal(`Choose ${options.map((option) => `"${option}"`).join(" or ")}, or set a new total budget.`);
  }
}

export function setBudget(draft: Draft, micros: number, by: Person): void {
  const committed = draft.header.spentMicros + draft.header.reservedMicros;
  if (micros > draft.setup.maxBudgetMicros) {
    throw new Refusal(`A tree's budget can be at most ${formatDollars(draft.setup.maxBudgetMicros)} here.`);
  }
  if (micros <= committed) {
    throw new Refusal(
      `The budget is the total, and ${formatDollars(committed)} is already spent or in use. Give a higher one.`,
    );
  }
  const asked = budgetQuestion(draft);
  if (asked) finishQuestion(draft, asked, `Budget set to ${formatDollars(micros)}`, by);
  draft.updateHeader({ budgetMicros: micros, wrappingUp: undefined });
  releaseHolds(draft);
}

function wrapUp(draft: Draft): void {
  for (const child of draft.children(ROOT)) {
    if (!isFinished(child) && !isCordsOwn(child)) finish(draft, child.id, "cancelled", "The budget ran out.");
  }
  draft.updateHeader({ wrappingUp: true });
  draft.notify(ROOT, {
    text: "The budget is spent. Call complete now with the best answer you have, and say what is missing.",
  });
  releaseHolds(draft);
}
