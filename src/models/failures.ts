import { type FailureKind, ModelError } from "./types.ts";

export interface Account {
  /** As people know the provider. */
  name: string;
  apiKey?: string;
  /** Where the operator sets the key. */
  keySetting: string;
}

/** What the errors of both SDKs have between them. An error inside a stream has a `type` and no `status`. */
interface SdkError {
  message?: string;
  apiMessage?: string | null;
  status?: number;
  type?: string | null;
  code?: string | null;
  errorCode?: string | null;
  headers?: Headers;
  cause?: SdkError;
}

const OUT_OF_MONEY = /spend_limit_reached|insufficient_quota|billing_error|credit balance|API usage limits/i;
const TOO_LONG = /prompt is too long|context[ _](length|window|size|limit)/i;
const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$|CERT|UNABLE_TO_VERIFY/;
/** A gateway that gave up cannot say whether the model went on working. */
const GATEWAY_STATUSES = [502, 504];
const MAX_DETAIL_CHARS = 300;

export function aborted(billed: boolean): ModelError {
  return new ModelError("aborted", "The model call was stopped.", billed);
}

function rootCause(error: SdkError): SdkError {
  return error.cause ? rootCause(error.cause) : error;
}

function retryAfterMs(headers?: Headers): number {
  const seconds = Number(headers?.get("retry-after"));
  return seconds > 0 ? seconds * 1000 : 0;
}

function diagnose(error: SdkError, { name, keySetting }: Account, detail: string): [FailureKind, string] {
  const { status = 0, type } = error;
  const clues = `${type} ${error.errorCode} ${error.code} ${detail}`;
  // Some providers quote part of a wrong key, so their words are left out.
  if (status === 401) return ["account", `${name} refused the API key. The operator must correct ${keySetting}.`];
  if (status === 402 || OUT_OF_MONEY.test(clues)) {
    return [
      "account",
      `${name} has stopped serving this account: ${detail} The operator must add credit or raise its spend limit.`,
    ];
  }
  if (status === 403) {
    return [
      "account",
      `${name} denied access: ${detail} The operator must check what ${keySetting} is allowed to use.`,
    ];
  }
  if ([429, 503, 529].includes(status) || type === "overloaded_error" || type === "rate_limit_error") {
    return ["busy", `${name} is busy: ${detail}`];
  }
  if (status === 413 || TOO_LONG.test(clues))
    return ["overflow", `The conversation is too long for ${name}: ${detail}`];
  if (status === 404)
    return ["rejected", `${name} has no such model or address: ${detail} Check the model's name and the base URL.`];
  if (status >= 300 && status < 500 && status !== 408 && status !== 409) {
    return ["rejected", `${name} refused the request: ${detail}`];
  }
  return ["broken", `The call to ${name} failed: ${detail}`];
}

export function classify(thrown: unknown, account: Account): ModelError {
  const error = thrown as SdkError;
  const cause = rootCause(error);
  const words = String(error.apiMessage || cause.message || cause.code);
  const redacted = account.apiKey ? words.replaceAll(account.apiKey, "[key]") : words;
  const detail = redacted
    .slice(0, MAX_DETAIL_CHARS)
    .replace(/\s+/g, " ")
    .replace(/[. ]*$/, ".");
  const [kind, message] = diagnose(error, account, detail);
  const billed = error.status ? GATEWAY_STATUSES.includes(error.status) : !NEVER_CONNECTED.test(cause.code ?? "");
  return new ModelError(kind, message, billed, retryAfterMs(error.headers));
}
