/** A node's number within its tree. Parents are always numbered below their children. */
export type NodeId = number;
export const ROOT: NodeId = 1;

type Kind = "goal" | "spawn" | "fork" | "ask";
export type State = "pending" | "active" | "waiting" | "paused" | "complete" | "failed" | "cancelled";
export type Tier = "fast" | "standard" | "deep";
export type Returns = "text" | "boolean" | "list" | "structured" | "approval";

export interface Person {
  surface: string;
  /** What that surface needs to mention them. */
  id: string;
  name: string;
}

/** An image, kept as a blob. */
export interface Attachment {
  mediaType: string;
  blob: string;
}

/** What is fixed when a tree starts. Money is in millionths of a dollar throughout. */
export interface Setup {
  /** Where the tree was started, such as one issue or one thread. Its surface finds it again by this. */
  place: string;
  starter: Person;
  /** The surfaces that show the tree, each with what it needs to know to do so. */
  surfaces: Record<string, unknown>;
  /** The repository's own instructions for agents. */
  instructions: string;
  models: Record<Tier, string>;
  budgetMicros: number;
  maxBudgetMicros: number;
  /** Each scope, such as an installation, has one allowance a day for all its trees. */
  daily: { scope: string; micros: number }[];
  maxNodes: number;
  maxDepth: number;
  maxCalls: number;
  webDomains: string[];
  approvePlan: boolean;
  changeCode: boolean;
  setupCommand?: string;
  /** An outside client plays the root, so no model is called for it. */
  externalRoot?: boolean;
}

export interface Repository {
  /** The surface that can fetch it. */
  surface: string;
  name: string;
  commit: string;
  private: boolean;
  /** Its settings name who may start or answer, which no other surface can check. */
  restricted?: boolean;
}

export interface Header {
  id: string;
  createdAt: number;
  repository?: Repository;
  /** The system prompt and tools of the first call, which every later one must use. */
  preamble?: string;
  lastNode: NodeId;
  /** Nodes that count towards `maxNodes`. */
  nodeCount: number;
  budgetMicros: number;
  spentMicros: number;
  reservedMicros: number;
  /** The least that the root needs for a last call. */
  wrapUpMicros: number;
  wrappingUp?: boolean;
  /** Some node waits for calls in flight to settle. */
  starved?: boolean;
  /** How many times people's own words have reached the tree since it started, by their surface. */
  heard?: Record<string, number>;
  /** Things that people should know, such as an attachment that could not be read. */
  notices: string[];
}

export interface Node {
  id: NodeId;
  parent?: NodeId;
  kind: Kind;
  name: string;
  /** For an ask, the question. */
  goal: string;
  prompt: string;
  attachments?: Attachment[];
  /** Text files that came with the answer. Only models are shown them. */
  attachedText?: string;
  tier: Tier;
  returns: Returns;
  schema?: Record<string, unknown>;
  blockedBy: NodeId[];
  /** Nodes whose results it had seen and which are being redone. It waits for them, however they end. */
  after?: NodeId[];
  origin?: Origin;
  /** Present when a person or an ancestor completes this node, instead of its own agent. */
  question?: Question;

  state: State;
  /** How many times it has started. Numbers the current attempt. */
  attempts: number;
  attempt?: Attempt;
  inbox: Note[];
  pausedBy?: "person" | NodeId;
  hold?: Hold;
  /** Paid calls in flight. They outlive the attempt, because they must still be charged. */
  calls: Call[];
  costMicros: number;
  startedAt?: number;
  finishedAt?: number;

  result?: string;
  /** Why it failed or was cancelled. */
  reason?: string;
  /** The dependency that it was cancelled for. */
  cancelledFor?: NodeId;
  /** Its parent has been given its outcome. */
  reported?: boolean;
  /** Its parent had been given an earlier outcome. */
  revised?: boolean;
  /** It belonged to an attempt that was replaced, and is no longer part of the tree. */
  superseded?: boolean;
  /** On the root: every way that the tree has ended so far, since follow-ups and retries reopen it. */
  endings?: Ending[];
}

export interface Ending {
  state: "complete" | "failed" | "cancelled";
  text: string;
  spentMicros: number;
  /** The snapshot of files that the root ended with. */
  head?: string;
  /** The commit that those files lie on. */
  commit?: string;
  heard?: Header["heard"];
  /** A retry or a changed answer has since replaced it. */
  outdated?: boolean;
}

export interface Question {
  options: string[];
  /** The person asked, or the assignee of a spawn. By default, whoever started the tree. */
  to?: string;
  toParent?: boolean;
  /** The ancestor that owes the answer. Absent once the question is with people. */
  holder?: NodeId;
  /** The holder's children above this number were created to help it answer. */
  helpAfter?: NodeId;
  default?: string;
  timeoutMinutes?: number;
  /** Set on the questions that Cord asks for itself: `budget`, or what is being approved. */
  subject?: string;
  /** When it reached people. */
  askedAt?: number;
  answeredBy?: Person | "agent" | "default";
}

export interface Note {
  text: string;
  attachments?: Attachment[];
  /** People's guidance is given to every later attempt too. */
  lasting?: boolean;
}

export interface Hold {
  reason: string;
  /** Without it, the hold ends when a call settles or a person decides. */
  until?: number;
}

export interface Call {
  id: string;
  reservedMicros: number;
  day: string;
  maxTokens?: number;
}

/** Entries `from` up to but not including `to` of one attempt's conversation. */
export interface Span {
  node: NodeId;
  attempt: number;
  from: number;
  to: number;
}

/** Enough about a conversation to bound its tokens without reading it. */
export interface Size {
  bytes: number;
  /** What the last reply's usage said, and how much of the conversation that covered. */
  counted?: { model: string; tokens: number; promptTokens: number; bytes: number; at: number };
}

/** Snapshots of the repository. The tree only carries them; `workspace/` gives them meaning. */
export interface Files {
  start?: string;
  head?: string;
  /** The changes taken from other nodes, oldest first, so that they can be undone if those are redone. */
  taken?: Taken[];
}

export interface Taken {
  node: NodeId;
  attempt: number;
  start?: string;
  head?: string;
}

/** What a parent handed down when it created the node. A spawn gets only the files. */
interface Origin {
  head?: string;
  taken?: Taken[];
  spans?: Span[];
  size?: Size;
  saw?: NodeId[];
}

export interface Attempt {
  /** The model call whose reply is saved but not yet carried out. Without one, the next step is a model call. */
  replyId?: string;
  /** The node was stopped with that reply half done, so what is left of it must not run. */
  interrupted?: boolean;
  /** It has ended a phase and has not been given anything since, so it is active only while something is there for it. */
  resting?: boolean;
  /** The model is sent `inherited`, and then this attempt's own entries from `from` on. */
  inherited: Span[];
  from: number;
  length: number;
  size: Size;
  /** The results that its brief holds. */
  given: NodeId[];
  /** Every result that has reached it by any route. */
  saw: NodeId[];
  notesRead: number;
  modelCalls: number;
  /** Failed calls since the last good one, by kind. */
  strikes?: Record<string, number>;
  /** It has been asked to write notes for a fresh conversation. */
  handingOver?: boolean;
  /** The current reply's calls with outside effects: `null` once started, then the output. */
  effects?: Record<string, Output | null>;
  files?: Files;
  sources?: string[];
  /** The last run of each command. */
  checks?: Check[];
}

interface Check {
  command: string;
  exitCode: number;
  /** The files as the command left them. */
  head?: string;
}

export interface ToolResult {
  callId: string;
  text: string;
  isError?: boolean;
}

/** What a tool that works outside the tree gave back. */
export interface Output {
  text: string;
  isError?: boolean;
  /** The node's files afterwards, if it changed them. */
  head?: string;
  /** Web pages that the text rests on. */
  sources?: string[];
  check?: Check;
}

export type Entry =
  | { kind: "input"; text: string; attachments: Attachment[] }
  | { kind: "reply"; model: string; content: unknown[]; costMicros: number }
  | { kind: "results"; results: ToolResult[] };

export interface SavedEntry {
  node: NodeId;
  attempt: number;
  index: number;
  at: number;
  entry: Entry;
}
