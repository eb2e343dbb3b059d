import { copy, isShownAs, show } from "./arguments.js";
import { Attempt, unknownState } from "./attempt.js";
import { type ClientOptions, Connection, hasCode, sleep } from "./connection.js";
import { AlreadyRan, Closed, Denied, Failed, InDoubt, NotHappened, Pending } from "./errors.js";
import { keepDigits, readable } from "./json.js";
import { maxErrorStart, maxRef, maxSummary, maxText } from "./limits.js";
import { mcpErrorText } from "./mcp.js";
import { isOpen, parseSaved, Run, type SavedRun } from "./run.js";
import type { Call, TurnReport } from "./wire.js";

export interface TurnOptions {
  /** Your id for the conversation. */
  session: string;
  /** Your id for the user's message. It must be the same when the message is sent again, or a "no" is lost. */
  key: string;
  /** The user's message, which the approver is shown. Other text under a known key is an edit. */
  input?: string;
  /**
   * On whose behalf the agent acts, by the name under which they would sign in to approve. Rules can read it, and can
   * keep people from approving their own calls.
   */
  user?: string;
  /** Cancels beginning the turn, and every call in it. */
  signal?: AbortSignal;
}

/** A value, or a function that makes it from the call's arguments and its tool's name. */
export type PerCall<Value, Args> = Value | ((args: Args, tool: string) => Value | undefined);

export interface CallOptions<Args = never> {
  /** Tells apart calls that are different on purpose, so that neither is taken for a duplicate of the other. */
  key?: PerCall<string, Args>;
  /** Describes the call to the approver, who is also shown all of its arguments. */
  summary?: PerCall<string, Args>;
  /**
   * Left out, the call needs an answer unless a rule allows it. True needs one even then. False needs none, unless a
   * rule asks or it may be a duplicate. It still runs at most once.
   */
  ask?: PerCall<boolean, Args>;
  /** Says that the tool is harmless to run again, so that nobody is asked about a duplicate. */
  repeatable?: boolean;
  /** Seconds in which a person must answer. The default is 24 hours. */
  expiresIn?: number;
  /** Seconds in which an approval must be used. The default is 24 hours. */
  useWithin?: number;
  /** Seconds that the tool may run before the call is in doubt. By default, while this process lives, up to an hour. */
  lease?: number;
  /** Throw {@link Pending} in place of waiting for a person. */
  suspend?: boolean;
  /** Stops the wait, and leaves the request pending. It is also passed to the tool. */
  signal?: AbortSignal;
  /** Called if the result is a stored one, and the tool was not run again. Give the model `call.message` with it. */
  onReplay?: (call: Call & { message: string }) => void;
  /** In a loop of your own, the model's id for the tool call. One id at one `step` is one call, and two ids are two. */
  ref?: string;
  /** Tells apart two uses of one `ref`, for a provider that reuses ids: the number of messages so far, say. */
  step?: number;
}

export interface RunContext {
  /** The same whenever this call is made, so it can be an idempotency key. */
  callId: string;
  signal: AbortSignal;
}

/** Seconds for which the server is asked to hold a reply. It allows 30. */
const hold = 25;
/** Milliseconds between two askings that changed nothing, so that a server which holds no reply is not flooded. */
const pollPause = 250;

/** A client of the gate, with an agent's token. */
export class Turnstate {
  readonly #connection: Connection;

  constructor(options: ClientOptions) {
    this.#connection = new Connection(options);
  }

  /** Begins the turn for a user's message, or joins it if the key is known. It cancels nothing that is open. */
  turn(options: TurnOptions): Promise<Turn> {
    return Turn.begin(this.#connection, options);
  }

  /** Returns a new run that knows what the saved one knew. It takes the text from {@link Turn.save}. */
  async resume(saved: string, { signal }: Pick<TurnOptions, "signal"> = {}): Promise<Turn> {
    const run = parseSaved(saved);
    return Turn.begin(this.#connection, { session: run.session, key: run.turn, signal }, run);
  }
}

/**
 * One run of the agent on a user's message. Get a new one each time that the agent starts or resumes: the same call
 * again is a repeat within a run, and a retry in another.
 */
export class Turn {
  readonly session: string;
  readonly key: string;
  readonly #connection: Connection;
  readonly #signal?: AbortSignal;
  readonly #run: Run;
  #open: Call[] = [];
  /** The turn's calls by id, as this run last saw them. */
  readonly #calls = new Map<string, Call>();
  /** The calls of the earlier turns that the saved run named. */
  readonly #earlierCalls: Call[] = [];
  /** The earlier turns that a resume of this run must look up. */
  readonly #earlierTurns = new Set<string>();
  #doubt?: InDoubt;
  #salt = "";

  private constructor(connection: Connection, { session, key, signal }: TurnOptions, saved?: SavedRun) {
    this.session = requireId(session, "session", "conversation");
    this.key = requireId(key, "key", "user's message");
    this.#connection = connection;
    this.#signal = signal;
    this.#run = new Run(saved);
  }

  /** @internal */
  static async begin(connection: Connection, options: TurnOptions, saved?: SavedRun): Promise<Turn> {
    const turn = new Turn(connection, options, saved);
    const { input, user, signal } = options;
    const send = (fields: object) =>
      connection.send<TurnReport>(
        "/v1/turns",
        { session: turn.session, with_calls: true, ...fields },
        { signal, reviver: keepDigits },
      );
    // The server gave these keys, and beginning a known turn with no input changes nothing.
    for (const key of saved?.earlier ?? []) turn.#earlierCalls.push(...((await send({ turn: key })).turn_calls ?? []));
    const report = await send({ turn: turn.key, input: input && readable(input, maxText), user, edit: true });
    turn.#salt = report.salt ?? "";
    turn.#open = report.open ?? [];
    for (const call of report.turn_calls ?? []) turn.#calls.set(call.call, call);
    return turn;
  }

  /**
   * The session's calls that awaited an answer, a start or a result when this run began or last asked, less those
   * that it has seen end. Each has a `message` for the model. If the model makes the same call, it joins the open one.
   */
  get open(): readonly Call[] {
    return this.#open;
  }

  /**
   * Goes into any digest of arguments that the server stores, so that no secret can be guessed from it.
   * @internal
   */
  get salt(): string {
    return this.#salt;
  }

  /**
   * Returns the turn's calls with this id of a framework's whose outcome this run has not been given, open ones first.
   * @internal
   */
  unheard(tool: string, id: string): Call[] {
    return [...this.#calls.values()]
      .filter((call) => call.tool === tool && call.refs?.includes(refOf(id)) && !this.#run.wasTold(call))
      .sort((a, b) => Number(isOpen(b)) - Number(isOpen(a)));
  }

  /**
   * Finds a call that the conversation has left behind, if it is open, or a resumed run knows that it was denied or
   * closed. A resume of this run will know that of the call that is found.
   * @internal
   */
  leftBehind(matches: (call: Call) => boolean): Call | undefined {
    const [ended, ...others] = this.#earlierCalls.filter(matches);
    const neverRan = others.length === 0 && (ended?.state === "denied" || ended?.state === "closed");
    const call = this.#open.find(matches) ?? (neverRan ? ended : undefined);
    if (call && call.turn !== this.key) this.#earlierTurns.add(call.turn);
    return call;
  }

  /** The last {@link InDoubt} that a call on this object threw, even if a framework then caught it. */
  get doubt(): InDoubt | undefined {
    return this.#doubt;
  }

  /**
   * Runs a tool at most once, and only if a person or a rule has allowed its arguments. `run` gets a copy of them as
   * they were shown. If another run has made the call, this returns the stored result. If this run has already been given
   * its outcome, the same call again is a new one, which a person must approve.
   *
   * It throws a `NotRun` with a message for the model, and {@link InDoubt} when the agent must stop. An exception
   * from `run` is recorded, and thrown again.
   */
  async call<Args extends object, Result>(
    tool: string,
    args: Args,
    run: (args: Args, context: RunContext) => Result | PromiseLike<Result>,
    options: CallOptions<Args> = {},
  ): Promise<Result> {
    try {
      return await this.#call(tool, args, run, options);
    } catch (error) {
      if (error instanceof InDoubt) this.#doubt = error;
      throw error;
    }
  }

  async #call<Args, Result>(
    tool: string,
    args: Args,
    run: (args: Args, context: RunContext) => Result | PromiseLike<Result>,
    options: CallOptions<Args>,
  ): Promise<Result> {
    const signal = this.#signalWith(options.signal);
    const proposal = this.#propose(tool, args, options);
    const approved = copy(args);
    const runApproved = (callId: string) => {
      if (isShownAs(approved, proposal.args)) return run(approved, { callId, signal });
      throw new NotHappened(`${tool} did not run, because its arguments changed after they were shown.`);
    };
    const first = new Attempt(this.#connection, options.lease);
    let call = await first.ask(proposal, signal, (body) => this.#ask(body, signal));
    if (call.started && call.state === "running") return this.#execute(first, call, runApproved);
    for (;;) {
      if (call.state === "running" || (call.state === "pending" && !options.suspend)) {
        call = await this.#wait(proposal, call, signal);
      } else if (call.state === "allowed") {
        const attempt = new Attempt(this.#connection, options.lease);
        if (await attempt.start(call, signal)) return this.#execute(attempt, call, runApproved);
        call = await this.#send(proposal, signal); // a rival won, or the call now needs an answer
      } else {
        const result = this.#storedResult(call);
        options.onReplay?.(call as Call & { message: string });
        return result as Result;
      }
    }
  }

  /** Returns how the call would stand if it were made now, and opens any request. It never waits, or starts the call. */
  async ask<Args extends object>(tool: string, args: Args, options: CallOptions<Args> = {}): Promise<Call> {
    return this.#ask(this.#propose(tool, args, options), this.#signalWith(options.signal));
  }

  /**
   * Returns what this run knows, for {@link Turnstate.resume}. Store it with the agent's messages when the agent
   * suspends. It holds only ids and grants nothing, and it is safe to resume it twice.
   */
  save(): string {
    const earlier = this.#earlierTurns.size > 0 ? [...this.#earlierTurns] : undefined;
    return JSON.stringify({ session: this.session, turn: this.key, ...this.#run.save(), earlier } satisfies SavedRun);
  }

  /** Ends the turn, and so cancels the calls that it made or joined. This is optional. */
  end(): Promise<TurnReport> {
    return this.#connection.send("/v1/turns/end", { session: this.session, turn: this.key });
  }

  #signalWith(signal?: AbortSignal): AbortSignal {
    return AbortSignal.any([this.#signal, signal].filter((given) => given !== undefined));
  }

  /** Every ask of one invocation sends this same body, so what the run hears meanwhile does not make it a repeat. */
  #propose<Args>(tool: string, args: Args, options: CallOptions<Args>) {
    const shown = show(args);
    const summary = valueFor(options.summary, args, tool);
    const ref = options.ref ? refOf(options.ref) : undefined;
    return {
      session: this.session,
      turn: this.key,
      ...this.#run.introduce(),
      ref,
      step: ref && String(options.step ?? 0),
      tool,
      args: shown,
      key: valueFor(options.key, args, tool),
      summary: summary && readable(summary, maxSummary).replaceAll("\0", "\ufffd"),
      ask: valueFor(options.ask, args, tool),
      repeatable: options.repeatable,
      expires_in: options.expiresIn,
      use_within: options.useWithin,
    };
  }

  async #ask(proposal: { ref?: string }, signal: AbortSignal): Promise<Call> {
    const isOldNews = this.#run.oldNews(proposal.ref !== undefined);
    const call = await this.#send(proposal, signal);
    return call.state === "closed" && isOldNews(call) ? this.#send({ ...proposal, reopen: call.round }, signal) : call;
  }

  async #send(proposal: object, signal: AbortSignal, wait?: number): Promise<Call> {
    const call = await this.#connection.send<Call>("/v1/calls", { ...proposal, wait }, { signal, held: wait });
    const { args } = proposal as Pick<Call, "args">; // reading the reply may have rounded a number
    this.#calls.set(call.call, { ...call, args, secrets: undefined, result: undefined });
    if (isOpen(call)) {
      this.#run.sawOpen(call);
      const at = this.#open.findIndex((each) => each.call === call.call);
      this.#open = at < 0 ? [...this.#open, call] : this.#open.with(at, call);
    }
    return call;
  }

  async #wait(proposal: object, before: Call, signal: AbortSignal): Promise<Call> {
    const call = await this.#send(proposal, signal, hold).catch((error: unknown) => {
      if (!hasCode(error, "limit")) throw error;
      return this.#send(proposal, signal); // the server can hold no more replies
    });
    if (call.state === before.state) await sleep(pollPause, signal);
    return call;
  }

  /** Returns the result of a call that cannot be started, or throws the reason why it has none. */
  #storedResult(call: Call): unknown {
    if (!isOpen(call)) this.#tell(call);
    switch (call.state) {
      case "done":
        if (call.status === "succeeded" && "result" in call) return call.result;
        throw new AlreadyRan(call);
      case "denied":
      case "forbidden":
        throw new Denied(call);
      case "closed":
      case "turn_over":
        throw new Closed(call);
      case "pending":
        throw new Pending(call);
      case "in_doubt":
      case "blocked":
        throw new InDoubt(call.state, `${call.tool}: ${call.message ?? call.state} See the inbox.`, { call });
      default:
        throw unknownState(call.state);
    }
  }

  async #execute<Result>(
    attempt: Attempt,
    call: Call,
    run: (callId: string) => Result | PromiseLike<Result>,
  ): Promise<Result> {
    let result: Result;
    try {
      result = await attempt.hold(call, () => run(call.call));
    } catch (error) {
      this.#tell(await attempt.finish(call, ...reportOf(error, call), error));
      throw error;
    }
    const failure = mcpErrorText(result);
    const report: Report =
      failure === undefined ? ["succeeded", result ?? null] : ["failed", readable(failure, maxText)];
    this.#tell(await attempt.finish(call, ...report, result));
    return result;
  }

  #tell(ended: Call): void {
    this.#run.told(ended);
    this.#open = this.#open.filter(({ call }) => call !== ended.call);
  }
}

type Report = [status: Parameters<Attempt["finish"]>[1], result: unknown];

/** Only the tool's own word makes a call failed or not happened. Any other exception may have come after the effect. */
function reportOf(error: unknown, { call }: Call): Report {
  if (error instanceof NotHappened && speaksFor(error, call)) return ["not_happened", undefined];
  if (error instanceof Failed && speaksFor(error, call)) return ["failed", readable(error.message, maxText)];
  const { message = error } = Object(error) as { message?: unknown };
  return ["unknown", typeof message === "string" ? readable(message, maxErrorStart) : undefined];
}

export function valueFor<Value extends string | boolean, Args>(
  option: PerCall<Value, Args> | undefined,
  args: Args,
  tool: string,
): Value | undefined {
  return typeof option === "function" ? option(args, tool) : option;
}

/** Returns a framework's id for a call as the server keeps it. */
export function refOf(id: string): string {
  return readable(id, maxRef).replaceAll("\0", "\ufffd");
}

/** For each {@link NotHappened} and {@link Failed}, the call whose tool threw it first. */
const origins = new WeakMap<Error, string>();

/** One that comes out of a guarded call inside a tool says nothing of what that tool did before it. */
export function speaksFor(error: NotHappened | Failed, callId: string): boolean {
  if (!origins.has(error)) origins.set(error, callId);
  return origins.get(error) === callId;
}

function requireId(id: unknown, name: string, what: string): string {
  if (typeof id === "string" && id !== "") return id;
  throw new TypeError(`${name} must be your own id for the ${what}: a string that is the same on every retry.`);
}
