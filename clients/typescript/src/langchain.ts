// The adapter for LangChain.

import { interrupt } from "@langchain/langgraph";
import { type AgentMiddleware, createMiddleware, ToolMessage, type WrapToolCallHook } from "langchain";
import { callTool, type GuardOptions, turnOf, type TurnSource } from "./adapter.js";
import { Failed, NotHappened, NotRun, Pending } from "./errors.js";

export { callId, type GuardOptions, type TurnSource } from "./adapter.js";

type Reply = Awaited<ReturnType<WrapToolCallHook>>;
type Stored = Pick<ToolMessage, "content" | "artifact">;

/** Carries a message that stands for a tool's exception, so that the call is not recorded as a success. */
class ErrorReply extends Error {
  constructor(readonly reply: ToolMessage) {
    super();
  }
}

/**
 * Returns middleware with which these tools wait for a person's approval, and run at most once. Put it last, so that
 * no other middleware can change an approved call or retry it.
 *
 * With `suspend`, a pending call interrupts the graph, with the call as the interrupt's value. To go on, invoke the
 * thread with `null`. A call that is still pending interrupts it again.
 */
export function guard<Context = unknown>(
  turn: TurnSource<Context>,
  tools: readonly { name: string }[],
  options: GuardOptions = {},
): AgentMiddleware {
  const names = tools.map((tool) => tool.name);
  if (!names.every(Boolean)) throw new TypeError("guard takes the tools themselves, and not their names.");

  const callOnce: WrapToolCallHook = async (request, handler) => {
    const { toolCall, runtime } = request;
    let reply: Reply | undefined;
    const run = async (args: typeof toolCall.args) => {
      reply = await handler({ ...request, toolCall: { ...toolCall, args } });
      if (!ToolMessage.isInstance(reply)) return Symbol("a Command cannot be stored");
      if (reply.status === "error") throw new ErrorReply(reply);
      return { content: reply.content, artifact: reply.artifact as unknown };
    };
    const settings = { ...options, signal: runtime.signal };
    const stored = await callTool(
      turnOf(turn, runtime.context as Context),
      toolCall.name,
      toolCall.args,
      run,
      settings,
    );
    return reply ?? new ToolMessage({ ...(stored as Stored), name: toolCall.name, tool_call_id: toolCall.id ?? "" });
  };

  return createMiddleware({
    name: `Turnstate(${names.join(", ")})`,
    async wrapToolCall(request, handler) {
      const { name, id = "" } = request.toolCall;
      if (!names.includes(name)) return handler(request);
      for (;;) {
        try {
          return await callOnce(request, handler);
        } catch (error) {
          if (error instanceof ErrorReply) return error.reply;
          if (error instanceof NotRun || error instanceof Failed || error instanceof NotHappened) {
            return new ToolMessage({ content: error.message, name, tool_call_id: id, status: "error" });
          }
          if (!(error instanceof Pending)) throw error;
          interrupt(error.call); // returns if the graph was resumed with a value, which decides nothing
        }
      }
    },
  });
}
