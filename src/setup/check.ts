export const TIMEOUT_MS = 15_000;

/** One line of `cord doctor`. With a warning, Cord runs but can do less. */
export interface Finding {
  level: "ok" | "off" | "warn" | "FAIL";
  text: string;
  fix?: string;
}

interface Failure {
  status?: number;
  code?: unknown;
  response?: unknown;
  cause?: unknown;
}

/** Only codes, because a service's own words may quote the key that it refused. */
export function failureOf(error: unknown): string {
  const { status, code, response, cause } = (error ?? {}) as Failure;
  // Octokit reports a failed connection as a 500 with no response.
  if (status && (response || !cause)) return `HTTP ${status}`;
  if (typeof code === "string" && /^[A-Z_]+$/.test(code)) return code;
  return cause ? failureOf(cause) : "no answer";
}
