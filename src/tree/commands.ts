import type { Attachment, Files, NodeId, Output, Person, Repository, Returns, Setup, Tier } from "./types.ts";

export interface Start {
  type: "start";
  setup: Setup;
  goal: string;
  /** What only the root is told, such as an issue's earlier comments. */
  context?: string;
  attachments?: Attachment[];
  repository?: Repository;
  notices?: string[];
}

/** Surfaces check who may send these. The tree gives a person authority over all of it. */
export type PersonCommand =
  | {
      type: "answer";
      node: NodeId;
      by: Person;
      text: string;
      attachments?: Attachment[];
      attachedText?: string;
      change?: boolean;
    }
  /** Guidance for an unfinished node, or a follow-up for a finished one. `commit` moves the tree to newer code. */
  | { type: "guide"; node: NodeId; by: Person; text: string; attachments?: Attachment[]; commit?: string }
  | { type: "stop"; node: NodeId; reason: string }
  | { type: "pause" | "resume" | "retry"; node: NodeId }
  | { type: "budget"; micros: number; by: Person };

/** One point in one attempt's conversation. A command from any other point is stale and changes nothing. */
export interface Turn {
  node: NodeId;
  attempt: number;
  length: number;
  replyId?: string;
}

/** What the tree needs to know of a model. Prices are per token, and `input` is the dearest kind of input. */
export interface Tariff {
  model: string;
  input: number;
  output: number;
  longPrompt?: { aboveTokens: number; factor: number };
  contextTokens: number;
  maxOutputTokens: number;
  /** The system prompt and the tools. */
  preambleBytes: number;
}

export interface Begin extends Turn {
  type: "begin";
  callId: string;
  /** Names the system prompt and tools that the call will use. */
  preamble: string;
  tariff: Tariff;
  /** The node's files with the changes of the `arriving` nodes merged in, and what the agent must know of that. */
  merge?: { arriving: string; files: Files; note: string };
}

export interface Replied extends Turn {
  type: "replied";
  callId: string;
  model: string;
  content: unknown[];
  /** The provider interrupted the model, so the reply's text is not a result. */
  paused?: boolean;
  promptTokens: number;
  outputTokens: number;
  /** Absent when unknown, and then the call is charged as reserved. */
  costMicros?: number;
}

export interface Problem {
  kind: "truncated" | "invalid" | "overflow" | "broken" | "busy" | "account" | "fatal";
  message: string;
  retryAfterMs?: number;
}

/** A paid call is over and left no reply to save. */
export interface Ended {
  type: "ended";
  node: NodeId;
  attempt: number;
  callId: string;
  costMicros?: number;
  problem?: Problem;
}

export interface Act extends Turn {
  type: "act";
  calls: ({ id: string; action: Action } | { id: string; output: Output })[];
  /** The reply's prose. With no calls, it ends the phase. */
  text: string;
  /** Why the node may not end its phase yet. */
  objection?: string;
}

export type AgentCommand =
  | Begin
  | Replied
  | Ended
  | Act
  | ({ type: "reserve"; callId: string; micros: number } & Turn)
  | ({ type: "effect"; callId: string; output?: Output } & Turn)
  /** Holds the node until a person has decided on `subject`. Each subject is asked once per tree. */
  | ({ type: "seek-approval"; subject: string; question: string } & Turn)
  /** Hands an external root what has arrived for it. */
  | ({ type: "collect" } & Turn);

export type Command =
  | PersonCommand
  | AgentCommand
  | { type: "timer"; node: NodeId }
  | { type: "fail"; node: NodeId; reason: string }
  | { type: "notice"; text: string };

interface Child {
  name?: string;
  blocked_by?: string[];
  returns?: Returns;
}

export interface Delegate extends Child {
  tool: "spawn" | "fork";
  goal: string;
  prompt: string;
  schema?: Record<string, unknown>;
  model?: Tier;
  assignee?: string;
}

export interface Ask extends Child {
  tool: "ask";
  question: string;
  options?: string[];
  target?: "human" | "parent";
  to?: string;
  default?: string;
  timeout_minutes?: number;
}

export type Control =
  | { tool: "stop" | "pause" | "resume"; node: string }
  | { tool: "modify"; node: string; goal?: string; prompt?: string }
  | { tool: "answer"; node: string; answer: string };

export type Read = { tool: "read_tree" } | { tool: "read_node"; node: string; page?: number };

/** A tool call that the tree itself carries out. */
export type Action = Delegate | Ask | Control | Read | { tool: "complete"; result: unknown };
