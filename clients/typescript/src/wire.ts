// The objects that the server sends, with its own field names. Times are RFC 3339.

export type CallState =
  "done" | "running" | "in_doubt" | "denied" | "turn_over" | "forbidden" | "closed" | "pending" | "blocked" | "allowed";

export type CallStatus = "succeeded" | "failed" | "unknown";

/** `allow_turn` and `allow` are offered only for a capability, never for a call. */
export type Decision = "allow_once" | "allow_turn" | "allow" | "deny_call" | "deny" | "deny_session";

export type Resolution = "happened" | "not_happened" | "unknown";

/** One tool with its arguments, in one turn. */
export interface Call {
  /** The id. It is the same whenever the same call is asked for. */
  call: string;
  session: string;
  turn: string;
  tool: string;
  args: Record<string, unknown>;
  key?: string;
  round: number;
  state: CallState;
  /** This round's request, if a person was asked. */
  request?: string;
  /** When the request expires, the approval lapses or the lease runs out. */
  until?: string;
  by?: string;
  reason?: string;
  closure?: string;
  status?: CallStatus;
  result?: unknown;
  /** How it stands, in words for the model. */
  message?: string;
}

/** A question for a person, with its outcome if it has one. */
export interface ApprovalRequest {
  /** The id. */
  request: string;
  session: string;
  turn?: string;
  time: string;
  deadline?: string;
  call?: string;
  tool?: string;
  /** A number that a float would round is a `JSON.rawJSON`, so `JSON.stringify` shows every digit. */
  args?: Record<string, unknown>;
  summary?: string;
  /** Set if it asks for a capability, and not to approve a call. */
  expansion?: Record<string, unknown>;
  justification?: string;
  /** The user's message. */
  input?: string;
  asked_by?: string;
  choices: Decision[];
  state: "pending" | "approved" | "denied" | "closed" | "conflict" | "legacy";
  closure?: string;
  decision?: Decision;
  by?: string;
  reason?: string;
  /** Whether the call started on this approval. */
  ran: boolean;
  call_state?: CallState;
  call_status?: CallStatus;
}

export interface TurnReport {
  session: string;
  turn: string;
  status: string;
  /** Whether a person has closed the turn to questions. */
  denied: boolean;
}
