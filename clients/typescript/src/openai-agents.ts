// The adapter for the OpenAI Agents SDK.

import { type FunctionTool, type RunContext, tool, type ToolInputParameters, type ToolOptions } from "@openai/agents";
import { callTool, type GuardOptions, turnOf, type TurnSource } from "./adapter.js";
import { Failed, NotHappened, NotRun, TurnstateError } from "./errors.js";

export { callId, type GuardOptions, type TurnSource } from "./adapter.js";

/**
 * Use it in place of the SDK's `tool()`. The tool waits for a person's approval, and runs at most once.
 *
 * It takes the definition because a tool that is already built turns its exceptions into ordinary text, which would
 * be recorded as success.
 *
 * With `suspend`, a pending call interrupts the run. To go on, approve the interruption. That allows nothing: the call
 * still runs only if a person allowed it, and waits if nobody has answered yet.
 */
export function guardedTool<Parameters extends ToolInputParameters = undefined, Context = unknown>(
  turn: TurnSource<Context>,
  definition: ToolOptions<Parameters, Context> & { name: string },
  { suspend, ...options }: GuardOptions = {},
): FunctionTool<Context, Parameters> {
  check(definition, suspend);
  const { name, execute, errorFunction } = definition as ToolOptions<undefined, Context> & { name: string };
  const turnIn = (run?: RunContext<Context>) => turnOf(turn, run?.context as Context);

  const guarded: Partial<ToolOptions<undefined, Context>> = {
    async execute(input, run, details) {
      try {
        const runTool = (approved: typeof input) => execute(approved, run, details);
        return await callTool(turnIn(run), name, input, runTool, { ...options, signal: details?.signal });
      } catch (error) {
        if (error instanceof NotRun || error instanceof Failed || error instanceof NotHappened) return error.message;
        throw error;
      }
    },
    errorFunction(run, error, details) {
      if (error instanceof TurnstateError || errorFunction === null) throw error; // this stops the run
      return errorFunction ? errorFunction(run, error, details) : "An error occurred while running the tool.";
    },
  };
  if (suspend) {
    guarded.needsApproval = async (run, input: unknown) => {
      const { state } = await turnIn(run as RunContext<Context>).ask(name, input as object, options);
      return state === "pending";
    };
  }
  return tool({ ...definition, ...guarded } as ToolOptions<Parameters, Context>);
}

function check(
  definition: Partial<Record<"name" | "execute" | "outputSchema" | "needsApproval", unknown>>,
  suspend = false,
) {
  if (typeof definition.execute !== "function" || !definition.name) {
    throw new TypeError("guardedTool takes what you would pass to tool(), with a name, and not a tool that is built.");
  }
  if (definition.outputSchema) {
    throw new TypeError("A guarded tool's result may be a refusal in words, so remove its outputSchema.");
  }
  if (suspend && definition.needsApproval) {
    throw new TypeError("A guarded tool that suspends sets needsApproval itself, so remove yours.");
  }
}
