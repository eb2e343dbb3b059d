// What the adapters share.

import { AsyncLocalStorage } from "node:async_hooks";
import { TurnstateError } from "./errors.js";
import { encode } from "./json.js";
import type { CallOptions, Turn } from "./turn.js";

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
  return turn.call(
    tool,
    input as Input & object,
    // The input may hold a Date that its schema made. So the tool gets it, and not the copy, unless it has changed.
    (sent, context) => running.run(context.callId, run, encode(input) === encode(sent) ? input : sent),
    options,
  );
}
