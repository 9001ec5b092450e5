import {
  affordableOutput,
  budgetQuestion,
  charge,
  freeInTree,
  freeToday,
  holdForDay,
  holdForMoreBudget,
  holdForSettling,
  mostTokens,
  reserve,
  worstCase,
} from "./budget.ts";
import type { Begin, Ended, Problem, Replied, Tariff } from "./commands.ts";
import { arriving, nextInput, stampOf } from "./context.ts";
import { deliver, startOver } from "./conversation.ts";
import { bytesOf, type Draft } from "./draft.ts";
import { finish } from "./lifecycle.ts";
import { isFinished } from "./tree.ts";
import { type Call, type Entry, type Hold, type NodeId, ROOT, type Size } from "./types.ts";

const OUTPUT_TOKENS = 16_000;
const LEAST_OUTPUT_TOKENS = 1_024;
const WRAP_UP_PROMPT_BYTES = 6_000;
const INPUT_CHARS = 400_000;
const CALLS_LEFT_AT_WARNING = 3;
const HAND_OVER_AT_SHARE = 0.7;
const HAND_OVER: Entry = {
  kind: "input",
  attachments: [],
  text: "Your context is nearly full, so you will continue in a fresh one. Call no tool now. Write the notes you will need there: what you have found and done, and what is left.",
};

/** How many failures of each kind in a row fail a node. A problem with the account never does. */
const STRIKES: Record<Problem["kind"], number> = {
  fatal: 1,
  overflow: 2,
  truncated: 3,
  invalid: 3,
  broken: 6,
  busy: 30,
  account: Infinity,
};

/** Appends what has arrived for the node and reserves its next call, or else holds or fails it. */
export function begin(draft: Draft, command: Begin): void {
  const { node: id, tariff } = command;
  // Something changed while the agent was preparing. Nothing starts, and it prepares again.
  if (command.merge && command.merge.arriving !== stampOf(arriving(draft, draft.node(id)))) return;
  if ((draft.header.preamble ?? command.preamble) !== command.preamble) return;
  draft.updateHeader({ preamble: command.preamble });

  const callsLeft = draft.setup.maxCalls - draft.attempt(id).modelCalls;
  if (callsLeft <= 0) {
    finish(draft, id, "failed", `It did not finish within ${draft.setup.maxCalls} model calls.`);
    return;
  }
  if (id === ROOT) {
    const prompt = tariff.preambleBytes + WRAP_UP_PROMPT_BYTES;
    draft.updateHeader({ wrapUpMicros: worstCase(tariff, prompt, 2 * LEAST_OUTPUT_TOKENS) });
  }
  if (fullness(draft.attempt(id).size, tariff) > 0.95) startOver(draft, id);

  const warning =
    callsLeft <= CALLS_LEFT_AT_WARNING ? `Model calls left, with this one: ${callsLeft}. Finish now.` : "";
  const input = inputFor(draft, id, tariff, [command.merge?.note ?? "", warning]);
  const admission = admit(draft, id, promptTokens(draft, id, input, tariff), tariff);
  if ("hold" in admission) draft.update(id, admission);
  if ("failure" in admission) finish(draft, id, "failed", admission.failure);
  if (!("call" in admission)) return;

  if (input === HAND_OVER) {
    draft.append(id, input);
    draft.updateAttempt(id, { resting: undefined, handingOver: true });
  } else if (input) {
    deliver(draft, id, input, command.merge?.files);
  }
  draft.updateAttempt(id, { modelCalls: draft.attempt(id).modelCalls + 1 });
  reserve(draft, id, { ...admission.call, id: command.callId });
}

function inputFor(draft: Draft, id: NodeId, tariff: Tariff, extra: string[]): Entry | undefined {
  const { size, handingOver } = draft.attempt(id);
  const lastCall = draft.header.wrappingUp && id === ROOT && draft.header.reservedMicros === 0;
  if (handingOver && !lastCall) return undefined;
  if (size.counted && fullness(size, tariff) > HAND_OVER_AT_SHARE && !lastCall) return HAND_OVER;

  let roomChars = Math.min(INPUT_CHARS, tariff.contextTokens / 2);
  let input = nextInput(draft, draft.node(id), roomChars, extra);
  const tooDear = (): boolean =>
    affordableOutput(tariff, promptTokens(draft, id, input, tariff), freeInTree(draft)) < 2 * LEAST_OUTPUT_TOKENS;
  if (!lastCall || !(handingOver || tooDear())) return input;

  // Wrapping up must fit what was kept back, even if the root has to start afresh from shortened results.
  startOver(draft, id);
  do {
    input = nextInput(draft, draft.node(id), roomChars, extra);
    roomChars = Math.floor(roomChars / 2);
  } while (roomChars > 250 && tooDear());
  return input;
}

/** An estimate, unlike `mostTokens`: text averages well over three bytes a token. */
function fullness({ bytes, counted }: Size, tariff: Tariff): number {
  const tokens = counted ? counted.tokens + (bytes - counted.bytes) / 3 : (tariff.preambleBytes + bytes) / 3;
  return tokens / tariff.contextTokens;
}

function promptTokens(draft: Draft, id: NodeId, input: Entry | undefined, tariff: Tariff): number {
  return mostTokens(draft.attempt(id).size, tariff) + (input ? bytesOf(input) : 0);
}

type Admission = { call: Omit<Call, "id" | "day"> } | { hold: Hold } | { failure: string };

function admit(draft: Draft, id: NodeId, prompt: number, tariff: Tariff): Admission {
  if (budgetQuestion(draft)) return { hold: holdForMoreBudget(draft) };
  const wanted = Math.min(tariff.maxOutputTokens, OUTPUT_TOKENS * 2 ** (draft.attempt(id).strikes?.truncated ?? 0));
  const least = Math.min(wanted, LEAST_OUTPUT_TOKENS);
  const today = freeToday(draft);
  const inTree = affordableOutput(tariff, prompt, freeInTree(draft));
  const inDay = affordableOutput(tariff, prompt, today.freeMicros);

  if (inTree < wanted && draft.header.reservedMicros > 0) return { hold: holdForSettling(draft) };
  if (inTree < least) {
    if (draft.header.wrappingUp && id === ROOT) return { failure: "The budget ran out before an answer was written." };
    return { hold: holdForMoreBudget(draft) };
  }
  if (draft.setup.daily.some(({ micros }) => affordableOutput(tariff, prompt, micros) < least)) {
    return { failure: "Its next call could cost more than a whole day's budget. Raise that, or narrow the task." };
  }
  if (inDay < (today.reservedMicros > 0 ? Math.min(wanted, inTree) : least)) return { hold: holdForDay(draft) };
  const maxTokens = Math.min(wanted, inTree, inDay);
  return { call: { maxTokens, reservedMicros: worstCase(tariff, prompt, maxTokens) } };
}

/** Charges the call, and saves the reply unless the attempt that asked for it is gone. */
export function replied(draft: Draft, command: Replied, call: Call): void {
  const { node: id, model, content, promptTokens, outputTokens } = command;
  // A provider that reports no usage gives only an upper bound, and the reservation is one too.
  const measured = promptTokens > 0;
  const billedMicros = command.costMicros ?? call.reservedMicros;
  const costMicros = measured ? billedMicros : Math.min(billedMicros, call.reservedMicros);
  charge(draft, id, call, costMicros);
  const { attempts, attempt } = draft.node(id);
  if (attempts !== command.attempt || attempt?.length !== command.length) return;

  draft.append(id, { kind: "reply", model, content, costMicros });
  const { bytes } = draft.attempt(id).size;
  const counted = { model, tokens: promptTokens + outputTokens, promptTokens, bytes, at: draft.now };
  const size = measured ? { bytes, counted } : { bytes };
  draft.updateAttempt(id, { replyId: call.id, size, strikes: undefined });
  if (command.paused) draft.notify(id, { text: "Continue." });
}

export function ended(draft: Draft, { node: id, attempt, costMicros, problem }: Ended, call: Call): void {
  charge(draft, id, call, costMicros);
  const node = draft.node(id);
  if (!problem || node.attempts !== attempt || !node.attempt || isFinished(node)) return;

  const strikes = (node.attempt.strikes?.[problem.kind] ?? 0) + 1;
  if (strikes >= STRIKES[problem.kind]) {
    finish(draft, id, "failed", problem.message);
    return;
  }
  draft.updateAttempt(id, {
    strikes: { ...node.attempt.strikes, [problem.kind]: strikes },
    modelCalls: Math.max(0, node.attempt.modelCalls - (costMicros === 0 ? 1 : 0)),
  });
  if (problem.kind === "overflow") startOver(draft, id);
  if (problem.retryAfterMs) {
    draft.update(id, {
      hold: { reason: `the model: ${problem.message}`, until: draft.now + Math.ceil(problem.retryAfterMs) },
    });
  }
}
