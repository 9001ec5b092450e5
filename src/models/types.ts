/** Conversations are kept in Claude's block format. Other providers translate it on the way out. */
export type Block =
  | { type: "text"; text: string }
  | { type: "image"; source: { type: "base64"; media_type: string; data: string } }
  | { type: "tool_use"; id: string; name: string; input: unknown }
  | { type: "tool_result"; tool_use_id: string; content: string; is_error?: boolean }
  | { type: "thinking"; thinking: string; signature: string }
  | { type: "redacted_thinking"; data: string };

export interface Message {
  role: "user" | "assistant";
  content: Block[];
  /** The model that wrote an assistant message. Thinking is carried only to a provider that can read it. */
  model?: string;
  /** Later requests will share everything up to the end of this message. At most three per request. */
  cache?: boolean;
}

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: Record<string, unknown>;
}

export interface ModelRequest {
  model: string;
  system: string;
  tools: ToolSpec[];
  /** User messages may follow one another. */
  messages: Message[];
  maxTokens: number;
  signal: AbortSignal;
  /** Called when the response starts, which is when its prompt becomes readable from the cache. */
  onStart?: () => void;
}

export interface Usage {
  /** Neither read from the cache nor written to it. */
  inputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  outputTokens: number;
  searches: number;
}

export type Stop = "finished" | "paused" | "truncated" | "invalid" | "overflow" | "refused";

export interface Reply {
  /** Safe to send back as it is: no empty text blocks. Unusable unless `stop` is `finished` or `paused`. */
  content: Block[];
  stop: Stop;
  refusal?: string;
  usage: Usage;
  /** The most that it can have used, when the provider reported no usage and `usage` is all zero. */
  usageBound?: Usage;
  /** Millionths of a dollar, rounded up. Absent when neither the usage nor a bound is known. */
  costMicros?: number;
}

export type ResearchRequest = { model: string; signal: AbortSignal } & (
  | { query: string }
  | { url: string; question: string }
);

export interface Findings {
  text: string;
  sources: { title: string; url: string }[];
  usage: Usage;
  costMicros: number;
}

/** Prices are dollars per million tokens, which is also millionths of a dollar per token. */
export interface ModelSpec {
  input: number;
  output: number;
  cacheWrite: number;
  cacheRead: number;
  /** Every price is multiplied by `factor` once the prompt passes `aboveTokens`. */
  longPrompt?: { aboveTokens: number; factor: number };
  contextTokens: number;
  maxOutputTokens: number;
}

/**
 * - `busy`: rate limit or overload.
 * - `broken`: a server error, or a connection or stream that broke.
 * - `account`: a bad key, no credit or a spend cap, which only the operator can fix.
 * - `overflow`: the prompt is larger than the context window.
 * - `rejected`: the same request would be refused again.
 */
export type FailureKind = "busy" | "broken" | "account" | "overflow" | "rejected" | "aborted";

/** The message is fit to show to people: it names the cause and holds no secret. */
export class ModelError extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    /** False only when the provider certainly charged nothing. */
    readonly billed: boolean,
    readonly retryAfterMs: number = 0,
  ) {
    super(message);
  }
}

/** `call` and `research` make one attempt, and throw only `ModelError`. */
export interface Models {
  spec(model: string): ModelSpec | undefined;
  call(request: ModelRequest): Promise<Reply>;
  research(request: ResearchRequest): Promise<Findings>;
  /** What to reserve for one `research` request. Undefined when the model cannot do research. */
  researchReserveMicros(model: string): number | undefined;
}
