import { BadArguments, InDoubt, TurnstateError } from "./errors.js";
import { encode } from "./json.js";
import type { ApprovalRequest, Call } from "./wire.js";

export interface ClientOptions {
  /** The address of `turnstate serve`. */
  url: string | URL;
  /** What `turnstate token create` printed. */
  token: string;
  /** For how many seconds a failed request is retried. The default is 15. */
  retryFor?: number;
  fetch?: typeof fetch;
}

interface SendOptions {
  /** Reads this reply, in place of the connection's own reviver. */
  reviver?: Reviver;
  signal?: AbortSignal;
  /** For how many seconds the server may hold the reply. */
  held?: number;
}

interface Problem {
  code?: string;
  detail?: string;
  field?: string;
  call?: Call;
  request?: ApprovalRequest;
}

type Reviver = (name: string, value: unknown) => unknown;

/** Seconds that a reply may take, beyond the time for which it is held. */
const replyTimeout = 10;
/** Milliseconds before a retry. The pause doubles from the first up to the longest. */
const firstPause = 100;
const longestPause = 2000;

/** Sends requests to the server. Every route is idempotent, so any that fails can be sent again as it is. */
export class Connection {
  readonly #url: string;
  readonly #token: string;
  readonly #retryFor: number;
  readonly #fetch?: typeof fetch;
  readonly #reviver?: Reviver;

  constructor({ url, token, retryFor = 15, fetch }: ClientOptions, reviver?: Reviver) {
    const base = URL.canParse(String(url)) ? new URL(url) : undefined;
    if (!base || !/^https?:$/.test(base.protocol) || base.username || base.password) {
      throw new TypeError("url must be the address of `turnstate serve`, such as http://127.0.0.1:7420.");
    }
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new TypeError("token is missing or malformed. Make one with `turnstate token create`.");
    }
    if (!(retryFor >= 0)) throw new TypeError("retryFor must be a number of seconds.");
    this.#url = base.origin + base.pathname.replace(/\/$/, "");
    this.#token = token.trim();
    this.#retryFor = retryFor;
    this.#fetch = fetch;
    this.#reviver = reviver;
  }

  /** Posts the body, or gets the path if there is none. It returns only the reply of a 200. */
  async send<Reply>(path: string, body?: object, options: SendOptions = {}): Promise<Reply> {
    const text = body && encode(body);
    let deadline: number | undefined;
    for (let pause = firstPause; ; pause = Math.min(2 * pause, longestPause)) {
      try {
        return (await this.#sendOnce(path, text, options)) as Reply;
      } catch (error) {
        options.signal?.throwIfAborted();
        deadline ??= performance.now() + this.#retryFor * 1000;
        const left = deadline - performance.now();
        if (!hasCode(error, "unreachable", "unavailable") || left <= 0) throw error;
        await sleep(Math.min(left, pause * (0.5 + Math.random() / 2)), options.signal);
      }
    }
  }

  /** Returns the arguments with which another thread's `fetch` can post the body, unless a `fetch` was given. */
  plainRequest(path: string, body: object): [string, RequestInit] | undefined {
    return this.#fetch ? undefined : [this.#url + path, this.#init(encode(body))];
  }

  #init(body: string | undefined): RequestInit {
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    return { method: body === undefined ? "GET" : "POST", headers, body, redirect: "manual" };
  }

  async #sendOnce(
    path: string,
    body: string | undefined,
    { signal, held = 0, reviver = this.#reviver }: SendOptions,
  ): Promise<object> {
    const timeout = AbortSignal.timeout((held + replyTimeout) * 1000);
    let status: number, text: string;
    try {
      const response = await (this.#fetch ?? fetch)(this.#url + path, {
        ...this.#init(body),
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      });
      status = response.status;
      text = await response.text();
    } catch (cause) {
      const what = timeout.aborted ? "No reply in time" : "No reply";
      const message = `${what} from turnstate at ${this.#url}. Check that \`turnstate serve\` is running there.`;
      throw new TurnstateError("unreachable", message, { cause });
    }
    const reply = this.#parse(text, reviver);
    if (status === 200 && reply) return reply;
    throw this.#errorOf(status, reply ?? {});
  }

  #parse(text: string, reviver?: Reviver): object | undefined {
    try {
      const reply: unknown = JSON.parse(text, reviver);
      return typeof reply === "object" && reply !== null ? reply : undefined;
    } catch {
      return undefined;
    }
  }

  #errorOf(status: number, { code, detail, field, call, request }: Problem): TurnstateError {
    if (typeof code === "string") {
      if (field === "args") return new BadArguments(code, (detail ?? code).replace(/^the arguments: /, ""));
      const Class = code === "in_doubt" || code === "busy" ? InDoubt : TurnstateError;
      return new Class(code, `turnstate: ${detail ?? code}`, { call, request });
    }
    // A reply with no code is not the server's own. A proxy may have sent it.
    const message = `${this.#url} replied with HTTP ${status}, but not as turnstate does. Check the url and any proxy.`;
    if (status === 413) return new TurnstateError("too_large", message);
    return new TurnstateError(status >= 500 || status === 408 || status === 429 ? "unreachable" : "bad_reply", message);
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof TurnstateError && codes.includes(error.code);
}

export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  await new Promise<void>((resolve) => {
    const timer = setTimeout(wake, milliseconds);
    signal?.addEventListener("abort", wake);
    function wake() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    }
  });
  signal?.throwIfAborted();
}
