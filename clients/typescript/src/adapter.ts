// What the adapters share.

import { AsyncLocalStorage } from "node:async_hooks";
import { NotRun, Pending, TurnstateError } from "./errors.js";
import { encode } from "./json.js";
import type { CallOptions, RunContext, Turn } from "./turn.js";

/** Options for every call of the guarded tools. The framework supplies the signal. */
export type GuardOptions = Omit<CallOptions, "signal">;

/** The turn, or a function that finds it in the run's context, for an agent that is built once. */
export type TurnSource<Context> = Turn | ((context: Context) => Turn);

const running = new AsyncLocalStorage<string>();

/** Inside a guarded tool, returns the id of its call, which can be an idempotency key. */
export function callId(): string {
  const id = running.getStore();
  if (id === undefined) throw new Error("callId() works only inside a guarded tool.");
  return id;
}

export function turnOf<Context>(source: TurnSource<Context>, context: Context): Turn {
  const turn = (typeof source === "function" ? source(context) : source) as Partial<Turn> | undefined;
  if (typeof turn?.call !== "function") {
    // Not a TypeError, which a framework would hand to the model as the tool's own.
    throw new TurnstateError("invalid", "A guarded tool has no turn. Pass what `await turnstate.turn(...)` gave.");
  }
  return turn as Turn;
}

/** `turn.call` for input that a framework has parsed. */
export function callTool<Input, Result>(
  turn: Turn,
  tool: string,
  input: Input,
  run: (input: Input) => Result | PromiseLike<Result>,
  options: CallOptions,
): Promise<Result> {
  async function runTool(sent: Input, context: RunContext): Promise<Result> {
    try {
      // The input may hold a Date that its schema made. So the tool gets it, and not the copy, unless it has changed.
      return await running.run(context.callId, run, encode(input) === encode(sent) ? input : sent);
    } catch (cause) {
      if (!(cause instanceof NotRun || cause instanceof Pending)) throw cause;
      // It is about a guarded call inside the tool. The model must not take it to mean that this tool did not run.
      throw new Error(`${tool} started and may have had an effect. It stopped at its call of ${cause.call.tool}.`, {
        cause,
      });
    }
  }
  return turn.call(tool, input as Input & object, runTool, options);
}
