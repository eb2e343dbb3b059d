from __future__ import annotations

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast

from ._attempt import Attempt
from ._connection import RETRY_FOR, Connection, encode, given
from ._errors import AlreadyRan, Closed, Denied, InDoubt, NotHappened, Pending, TurnstateError, unknown_state
from ._io import ASYNC, BLOCKING, IO, complete
from ._wire import Call, TurnReport

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
Args = dict[str, Any]

HOLD = 25  # seconds for which the server is asked to hold a reply; it allows 30
POLL_PAUSE = 0.25  # seconds between two askings that changed nothing, so that a server which holds none is not flooded


class CallOptions(TypedDict, total=False):
    key: str  # tells apart calls that are the same on purpose
    summary: str  # describes the call to the approver, who is also shown all of its arguments
    ask: bool  # False lets it run with no answer, unless a rule needs one; it still runs at most once
    expires_in: float  # seconds in which a person must answer; by default 24 hours
    use_within: float  # seconds in which an approval must be used; by default 24 hours
    lease: float  # seconds that the tool may run before the call is in doubt; by default 5 minutes
    suspend: bool  # raise Pending in place of waiting for a person


class Turnstate:
    """A client of the gate, with an agent's token. A failed request is retried for `retry_for` seconds."""

    def __init__(self, url: str, token: str, *, retry_for: float = RETRY_FOR) -> None:
        self._connection = Connection(url, token, retry_for)

    def turn(self, *, session: str, key: str, input: str | None = None) -> Turn:
        """Begins the turn for a user's message, or rejoins it. A new key ends the session's last turn.

        `session` is your id for the conversation, and `key` for the message. The key must be the same when the message
        is sent again, or a "no" is lost. `input` is the message, which the approver is shown.

        While a call of the last turn is running or in doubt, the new one cannot begin. It is returned all the same, so
        that the chat can go on. Each of its calls tries to begin it again, and raises `InDoubt` if it cannot.
        """
        return complete(Turn(self._connection, session, key, input)._open(BLOCKING))

    async def aturn(self, *, session: str, key: str, input: str | None = None) -> Turn:
        return await Turn(self._connection, session, key, input)._open(ASYNC)


class Turn:
    """One user message, and the calls that the agent makes for it. Threads and tasks may share it."""

    def __init__(self, connection: Connection, session: str, key: str, input: str | None) -> None:
        self.session = _require_id(session, "session", "conversation")
        self.key = _require_id(key, "key", "user's message")
        self._connection = connection
        self._input = input
        self._begun = False
        # For each call, the round whose closure the caller has been told. Only that round may be reopened.
        self._told: dict[str, int] = {}

    def call(self, tool: str, args: Mapping[str, Any], run: Callable[[Args], T], **options: Unpack[CallOptions]) -> T:
        """Runs a tool at most once in this turn for these arguments, and only after a person has approved them.

        `run` gets a copy of the arguments as they were sent. If the call has already succeeded, this returns the stored
        result. It raises `Denied`, `Closed` or `AlreadyRan` with a message for the model, and `InDoubt` when the agent
        must stop. An exception from `run` is recorded, and raised again.
        """

        async def run_now(sent: Args) -> T:
            result = run(sent)
            if inspect.iscoroutine(result):
                result.close()
                raise TypeError(f"{tool} is async, so call it with `await turn.acall(...)`.")
            return result

        if inspect.iscoroutinefunction(run):  # known before anyone is asked
            raise TypeError(f"{tool} is async, so call it with `await turn.acall(...)`.")
        return complete(self._call(BLOCKING, tool, args, run_now, options))

    async def acall(
        self, tool: str, args: Mapping[str, Any], run: Callable[[Args], Awaitable[T]], **options: Unpack[CallOptions]
    ) -> T:
        """`call` for an async tool. Cancelling it ends the wait, and leaves the request pending."""

        async def run_and_await(sent: Args) -> T:
            result = run(sent)
            return await result if inspect.isawaitable(result) else result  # a plain function has already run

        return await self._call(ASYNC, tool, args, run_and_await, options)

    def ask(self, tool: str, args: Mapping[str, Any], **options: Unpack[CallOptions]) -> Call:
        """Returns how a call stands, and opens its request if it needs one. It never waits or starts the call."""
        return complete(self._ask(BLOCKING, self._propose(tool, args, options)))

    async def aask(self, tool: str, args: Mapping[str, Any], **options: Unpack[CallOptions]) -> Call:
        return await self._ask(ASYNC, self._propose(tool, args, options))

    def end(self) -> TurnReport:
        """Ends the turn, which closes its pending requests. This is optional. Do not end a turn that is suspended."""
        return complete(self._end(BLOCKING))

    async def aend(self) -> TurnReport:
        return await self._end(ASYNC)

    def __deepcopy__(self, memo: object) -> Turn:
        # Frameworks copy a run's context in order to save it. A copy would forget the closures that it has told.
        return self

    async def _open(self, io: IO) -> Turn:
        with suppress(InDoubt):
            await self._begin(io)
        return self

    async def _begin(self, io: IO) -> None:
        if not self._begun:
            await self._connection.send(io, "/v1/turns", given(session=self.session, turn=self.key, input=self._input))
            self._begun = True

    async def _end(self, io: IO) -> TurnReport:
        await self._begin(io)
        body = {"session": self.session, "turn": self.key}
        return cast(TurnReport, await self._connection.send(io, "/v1/turns/end", body))

    async def _call(
        self, io: IO, tool: str, args: Mapping[str, Any], run: Callable[[Args], Awaitable[T]], options: CallOptions
    ) -> T:
        proposal = self._propose(tool, args, options)
        waited_for = ("running",) if options.get("suspend") else ("running", "pending")
        while True:
            call = await self._ask(io, proposal)
            while call["state"] in waited_for:
                call = await self._wait(io, proposal, call)
            if call["state"] != "allowed":
                return cast(T, self._stored_result(call))
            attempt = Attempt(self._connection, io, call)
            won = await attempt.start(options.get("lease"))
            if won:
                break
        try:
            return await attempt.run(lambda: run(proposal["args"]))
        except NotHappened:
            self._told[call["call"]] = call["round"]
            raise

    def _propose(self, tool: str, args: Mapping[str, Any], options: CallOptions) -> dict[str, Any]:
        check_options(options)
        if not isinstance(args, Mapping):
            raise TypeError(f"The arguments of {tool} must be a dict. For a tool that takes none, pass {{}}.")
        fields = given(**{name: value for name, value in options.items() if name not in ("lease", "suspend")})
        return {"session": self.session, "turn": self.key, "tool": tool, "args": json.loads(encode({**args})), **fields}

    async def _ask(self, io: IO, proposal: dict[str, Any]) -> Call:
        told = (
            self._told.copy()
        )  # a closure that is told from now on, to a twin of this call, has not reached the model
        await self._begin(io)
        call = await self._post(io, proposal)
        if call["state"] == "closed" and told.get(call["call"]) == call["round"]:
            return await self._post(io, {**proposal, "reopen": call["round"]})
        return call

    async def _wait(self, io: IO, proposal: dict[str, Any], before: Call) -> Call:
        try:
            call = await self._post(io, {**proposal, "wait": HOLD})
        except TurnstateError as error:
            if error.code != "limit":
                raise
            call = await self._post(io, proposal)  # the server can hold no more replies
        if call["state"] == before["state"]:
            await io.sleep(POLL_PAUSE)
        return call

    async def _post(self, io: IO, proposal: dict[str, Any]) -> Call:
        call = await self._connection.send(io, "/v1/calls", proposal, held=proposal.get("wait", 0))
        if "state" not in call:
            raise unknown_state(None)
        return cast(Call, call)

    def _stored_result(self, call: Call) -> Any:
        """Returns the result of a call that cannot be started, or raises the reason why it has none."""
        state = call["state"]
        message = call.get("message", f"The call is {state}.")
        match state:
            case "done" if call.get("status") == "succeeded" and "result" in call:
                return call["result"]
            case "done":
                why = f" Its error: {call['result']}" if call.get("status") == "failed" and "result" in call else ""
                raise AlreadyRan(message + why, state, call)
            case "denied" | "forbidden":
                raise Denied(message, state, call)
            case "closed" | "turn_over":
                self._told[call["call"]] = call["round"]
                raise Closed(message, state, call)
            case "pending":
                raise Pending(
                    f"{call['tool']} is waiting for approval. Call it again once it is answered.", state, call
                )
            case "in_doubt" | "blocked":
                raise InDoubt(f"{call['tool']}: {message} See the inbox.", state, call)
        raise unknown_state(state)


def check_options(options: CallOptions) -> None:
    unknown = options.keys() - CallOptions.__optional_keys__
    if unknown:
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are {', '.join(CallOptions.__annotations__)}.")


def require_turn(turn: object) -> Turn:
    if not isinstance(turn, Turn):
        raise TypeError(f"A guarded tool needs the Turn that `Turnstate.turn` gave, and got {type(turn).__name__}.")
    return turn


def _require_id(value: object, name: str, what: str) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f"{name} must be your own id for the {what}: a string that is the same on every retry.")
    return value
