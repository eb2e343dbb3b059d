// The adapter for the AI SDK.

import type { InferToolInput, InferToolOutput, JSONValue, ModelMessage, Tool, ToolSet } from "ai";
import { callTool, type GuardOptions, turnOf } from "./adapter.js";
import { NotRun, TurnstateError } from "./errors.js";
import type { Turn } from "./turn.js";

export { callId, type GuardOptions } from "./adapter.js";

/** What a guarded tool gives in place of its output. The model reads the message. */
export interface Notice {
  /** The call's state, such as `denied` or `closed`, or the code of the error that stopped the run. */
  turnstate: string;
  message: string;
}

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- a tool is invariant in its input and output
type ContextOf<T> = T extends Tool<any, any, infer Context> ? Context : never;

export type Guarded<Tools extends ToolSet> = {
  [Name in keyof Tools]: Tool<
    InferToolInput<Tools[Name]>,
    InferToolOutput<Tools[Name]> | Notice,
    ContextOf<Tools[Name]>
  >;
};

type AnyTool = Tool<unknown, unknown>;
type Approval = (input: unknown) => Promise<"user-approval" | "not-applicable">;

/** For each guarded tool, the function that says whether the run must suspend for a call of it. */
const approvals = new WeakMap<object, Approval>();
/** The errors that must stop the run, by the notice that stands for each. */
const stops = new WeakMap<Notice, TurnstateError>();

/** Returns the tools, each of which now waits for a person's approval and runs at most once. */
export function guard<Tools extends ToolSet>(
  turn: Turn,
  tools: Tools,
  options: Omit<GuardOptions, "suspend"> = {},
): Guarded<Tools> {
  const entries = Object.entries(tools as Record<string, AnyTool>);
  const guarded = entries.map(([name, tool]) => [name, guardOne(turnOf(turn, undefined), name, tool, options)]);
  return Object.fromEntries(guarded) as Guarded<Tools>;
}

function guardOne(turn: Turn, name: string, tool: AnyTool, options: GuardOptions): AnyTool {
  const execute = tool.execute?.bind(tool);
  if (!execute) throw new TypeError(`${name} has no execute function, so it runs elsewhere and cannot be guarded.`);
  const guarded = {
    ...tool,
    outputSchema: undefined, // a notice would not fit it
    async execute(input: unknown, execution: Parameters<typeof execute>[1]) {
      try {
        const run = (approved: unknown) => lastOf(execute(approved, execution));
        return await callTool(turn, name, input, run, { ...options, signal: execution.abortSignal });
      } catch (error) {
        if (!(error instanceof TurnstateError)) throw error;
        const notice: Notice = { turnstate: error.code, message: error.message };
        if (!(error instanceof NotRun)) stops.set(notice, error);
        return notice;
      }
    },
    // The SDK hands an error from execute to the model, and goes on. One from here ends the run.
    toModelOutput(result: { toolCallId: string; input: unknown; output: unknown }) {
      const { output } = result;
      if (isNotice(output)) {
        const error = stops.get(output);
        if (error) throw error;
        return { type: "text", value: output.message };
      }
      if (tool.toModelOutput) return tool.toModelOutput(result);
      if (typeof output === "string") return { type: "text", value: output };
      return { type: "json", value: JSON.parse(JSON.stringify(output ?? null)) as JSONValue };
    },
  };
  approvals.set(guarded, async (input) => {
    const { state } = await turn.ask(name, input as object, options);
    return state === "pending" ? "user-approval" : "not-applicable";
  });
  return guarded as AnyTool;
}

/** Returns a `toolApproval` setting with which the run ends at a guarded call that is pending, in place of waiting. */
export function suspend<Tools extends ToolSet>(tools: Tools): { [Name in keyof Tools]?: Approval } {
  const entries = Object.entries(tools).map(([name, tool]) => [name, approvals.get(tool)]);
  return Object.fromEntries(entries.filter(([, approval]) => approval)) as { [Name in keyof Tools]?: Approval };
}

/**
 * Returns the messages of a suspended run, with what the SDK needs to go on with its guarded calls. This approves
 * nothing: each of them still runs only if a person allowed it, and waits if nobody has answered yet.
 */
export function resume(tools: ToolSet, messages: ModelMessage[]): ModelMessage[] {
  const parts = messages.flatMap(({ content }) => (typeof content === "string" ? [] : [...content]));
  const guardedCalls = new Set<string>();
  const open = new Set<string>();
  for (const part of parts) {
    if (part.type === "tool-call" && approvals.has(tools[part.toolName] ?? {})) guardedCalls.add(part.toolCallId);
    if (part.type === "tool-approval-request" && guardedCalls.has(part.toolCallId)) open.add(part.approvalId);
    if (part.type === "tool-approval-response") open.delete(part.approvalId);
  }
  if (open.size === 0) return messages;
  const content = [...open].map((approvalId) => ({
    type: "tool-approval-response" as const,
    approvalId,
    approved: true,
  }));
  // The SDK acts only on the responses in the last message, which may already hold the app's own.
  const last = messages.at(-1);
  if (last?.role === "tool") return messages.with(-1, { ...last, content: [...last.content, ...content] });
  return [...messages, { role: "tool", content }];
}

export function isNotice(output: unknown): output is Notice {
  return typeof output === "object" && output !== null && "turnstate" in output && "message" in output;
}

/** A tool that streams has not finished until its last output, which is its result. */
async function lastOf(output: unknown): Promise<unknown> {
  if (typeof output !== "object" || output === null || !(Symbol.asyncIterator in output)) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}
