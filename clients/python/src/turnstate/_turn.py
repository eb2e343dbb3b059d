from __future__ import annotations

import copy
import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from ._attempt import Attempt
from ._connection import RETRY_FOR, Connection, given
from ._errors import (
    DO_NOT_REPEAT,
    AlreadyRan,
    ArgumentsFault,
    BadArguments,
    Closed,
    Denied,
    InDoubt,
    NotRecorded,
    Pending,
    TurnstateError,
    unknown_state,
)
from ._identity import Names
from ._io import ASYNC, BLOCKING, IO, complete
from ._json import secret_paths, shown, well_formed
from ._options import Args, CallOptions, check_options, for_the_gate
from ._run import Run, SavedRun, Seen, Use
from ._wire import Call, TurnReport

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

HOLD = 25  # seconds for which the server is asked to hold a reply; it allows 30
POLL_PAUSE = 0.25  # seconds between two askings that changed nothing, so that a server which holds none is not flooded
OPEN = ("pending", "allowed", "running", "in_doubt", "blocked")


class Turnstate:
    """A client of the gate, with an agent's token. A failed request is retried for `retry_for` seconds."""

    def __init__(self, url: str, token: str, *, retry_for: float = RETRY_FOR) -> None:
        self._connection = Connection(url, token, retry_for)

    def turn(self, *, session: str, key: str, input: str | None = None, user: str | None = None) -> Turn:
        """Begins the turn for a user's message, or rejoins it. The session's open calls stay open.

        `session` is your id for the conversation, and `key` for the message. The key must be the same when the message
        is sent again, or a "no" is lost. `input` is the message, which the approver is shown. Other input under a known
        key is an edit of that message, so leave it out when you come back to an older one.

        `user` is on whose behalf the agent acts, by the name under which they would sign in to approve. Rules can read
        it, and can keep people from approving their own calls.
        """
        return complete(Turn(self._connection, session, key)._open(BLOCKING, input, user))

    async def aturn(self, *, session: str, key: str, input: str | None = None, user: str | None = None) -> Turn:
        return await Turn(self._connection, session, key)._open(ASYNC, input, user)

    def resume(self, saved: str) -> Turn:
        """Returns a new run of a turn, which knows what the saved one knew. It takes the text from `Turn.save`."""
        run = SavedRun.parse(saved)
        return complete(Turn(self._connection, run.session, run.turn, run)._open(BLOCKING))

    async def aresume(self, saved: str) -> Turn:
        run = SavedRun.parse(saved)
        return await Turn(self._connection, run.session, run.turn, run)._open(ASYNC)


class Turn:
    """One run of the agent on a user's message. Threads and tasks may share it. Get a new one for each retry.

    `open` lists the session's calls that were open when this object was made, each with a `message` for the model.
    """

    def __init__(self, connection: Connection, session: str, key: str, saved: SavedRun | None = None) -> None:
        self.session = _require_id(session, "session", "conversation")
        self.key = _require_id(key, "key", "user's message")
        self.open: list[Call] = []
        self._connection = connection
        self._run = Run(saved)
        self._names = Names()
        self._salt = ""  # goes into any digest of arguments that the server stores, so that no secret can be guessed
        self._parsed: dict[object, tuple[Args, Use]] = {}  # see steady_parse
        self._answered: set[tuple[str, str]] = set()  # the tools and arguments whose outcome an adapter was given
        # A framework may catch these errors and let the model go on, so they are kept and raised again.
        self._doubts: dict[str | None, InDoubt] = {}  # by call
        self._clash: TurnstateError | None = None

    def call(self, tool: str, args: Mapping[str, Any], run: Callable[[Args], T], **options: Unpack[CallOptions]) -> T:
        """Runs a tool at most once, and only if a person or a rule has allowed these arguments.

        `run` gets a copy of the arguments, taken when they were sent. Making the call again on this object, once it has
        an outcome, is a repeat that needs an approval of its own. If another run has made it, this returns the stored
        result, as JSON. It raises a `NotRun` with a message for the model, and `InDoubt` when the agent must stop. An
        exception from `run` is recorded, and raised again.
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
        """Returns how the call that `call` would make stands, and opens any request. It never waits, or starts it."""
        return complete(self._look(BLOCKING, tool, args, options))

    async def aask(self, tool: str, args: Mapping[str, Any], **options: Unpack[CallOptions]) -> Call:
        return await self._look(ASYNC, tool, args, options)

    @property
    def waiting(self) -> list[Call]:
        """The calls in `open` that need a person's answer, and that this run, or the one it resumes, has asked for."""
        return [call for call in self.open if call["state"] == "pending" and "request" in call and self._run.saw(call)]

    def save(self) -> str:
        """Returns this run, for `Turnstate.resume` to go on from this point. It holds no token, argument or result."""
        return self._run.save(self.session, self.key)

    def end(self) -> TurnReport:
        """Ends the turn, which cancels its open calls, also after a later message. Do not end one that is suspended.

        This is optional, but it raises an `InDoubt` that a framework has caught and kept from you.
        """
        return complete(self._end(BLOCKING))

    async def aend(self) -> TurnReport:
        return await self._end(ASYNC)

    def __deepcopy__(self, memo: object) -> Turn:
        # Frameworks copy a run's context in order to save it. A copy would forget what this object has seen.
        return self

    def __copy__(self) -> Turn:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Turn holds a token, so it cannot be pickled. Store `turn.save()`, and resume that.")

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except InDoubt as error:
            self._doubts.setdefault(error.call["call"] if error.call else None, error)
            raise
        except TurnstateError as error:
            if error.code == "name_clash":
                self._clash = error
            raise

    async def _raise_kept(self, io: IO) -> None:
        """Raises an error that should have stopped the agent, unless it is a doubt that has been settled since."""
        if self._clash:
            raise self._clash
        for call, doubt in self._doubts.copy().items():
            if await self._stands(io, doubt):
                raise doubt
            self._doubts.pop(call, None)

    async def _stands(self, io: IO, doubt: InDoubt) -> bool:
        try:
            calls = (await self._begin(io)).get("open", [])
        except TurnstateError:
            return True
        if isinstance(doubt, NotRecorded) and doubt.call:  # the server takes it for running, until its lease ends
            own = doubt.call["call"]
            return any(call["call"] == own and call["state"] in ("running", "in_doubt") for call in calls)
        return any(call["state"] == "in_doubt" for call in calls)

    async def _open(self, io: IO, input: str | None = None, user: str | None = None) -> Turn:
        report = await self._begin(io, input=input and well_formed(input), user=user, edit=True)
        self.open, self._salt = report.get("open", []), report.get("salt", "")
        return self

    async def _begin(self, io: IO, **fields: Any) -> dict[str, Any]:
        """With no input, this changes nothing in a turn that has begun, and says how it stands."""
        body = given(session=self.session, turn=self.key, **fields)
        return cast(dict[str, Any], await self._connection.send(io, "/v1/turns", body))

    async def _end(self, io: IO) -> TurnReport:
        await self._raise_kept(io)
        body = {"session": self.session, "turn": self.key}
        return cast(TurnReport, await self._connection.send(io, "/v1/turns/end", body))

    async def _call(
        self,
        io: IO,
        tool: str,
        args: Mapping[str, Any],
        run: Callable[[Args], Awaitable[T]],
        options: CallOptions,
        use: Use | None = None,
        waits_for: Callable[[Call], bool] = lambda _: False,
    ) -> T:
        """`waits_for` chooses the pending calls that are waited for in spite of `suspend`."""

        def must_wait(call: Call) -> bool:
            if call["state"] == "pending":
                return not options.get("suspend") or waits_for(call)
            return call["state"] == "running"

        def new_attempt() -> Attempt:
            return Attempt(self._connection, io, self._run, options.get("lease"))

        with self._keeping_errors():
            proposal, seen = self._propose(tool, args, options, use)
            approved = copy.deepcopy({**args})  # the caller's own may change during the wait
            for doubt in self._doubts.copy().values():
                # The server blocks calls after any other doubt. It takes this one for running, until its lease ends.
                if isinstance(doubt, NotRecorded) and await self._stands(io, doubt):
                    raise InDoubt(f"{tool} was not started now. Earlier, {doubt}", "blocked", doubt.call)
            # A closure that this run never waited for is old news to a plain caller. A framework's call may be a
            # resumed one, which must hear that its request has expired, or it would be asked for without end.
            attempt = new_attempt()
            call = await attempt.ask(proposal, lambda body: self._ask(io, body, seen, reopen_unseen=use is None))
            if call.get("started") and call["state"] == "running":
                return await attempt.run(lambda: run(approved))
            while True:
                if must_wait(call):
                    call = await self._wait(io, proposal, call)
                elif call["state"] != "allowed":
                    return cast(T, self._stored_result(call, options))
                elif await (attempt := new_attempt()).start(call):
                    return await attempt.run(lambda: run(approved))
                else:
                    call = await self._post(io, proposal)

    async def _look(
        self, io: IO, tool: str, args: Mapping[str, Any], options: CallOptions, use: Use | None = None
    ) -> Call:
        with self._keeping_errors():
            return await self._ask(io, *self._propose(tool, args, options, use), reopen_unseen=use is None)

    def _propose(
        self, tool: str, args: Mapping[str, Any], options: CallOptions, use: Use | None
    ) -> tuple[dict[str, Any], dict[str, Seen]]:
        check_options(options)
        if not isinstance(args, Mapping):
            raise TypeError(f"The arguments of {tool} must be a dict. For a tool that takes none, pass {{}}.")
        self._names.check(tool)
        run, seen = self._run.recall()
        call = {"session": self.session, "turn": self.key, "tool": tool, "args": shown(tool, args)}
        call |= given(secrets=secret_paths(args) or None)
        return call | for_the_gate(tool, args, options) | run | (use._asdict() if use else {}), seen

    async def _ask(self, io: IO, proposal: dict[str, Any], seen: dict[str, Seen], reopen_unseen: bool) -> Call:
        try:
            call = await self._post(io, proposal)
        except ArgumentsFault as fault:
            raise BadArguments.of(proposal["tool"], str(fault), fault.code) from fault
        if call["state"] == "closed":
            last = seen.get(call["call"])
            if last.told if last and last.round == call["round"] else reopen_unseen:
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
        if call["state"] in OPEN:
            self._run.see(call, told=False)
        return cast(Call, call)

    def _stored_result(self, call: Call, options: CallOptions) -> Any:
        """Returns the result of a call that cannot be started, or raises the reason why it has none."""
        state = call["state"]
        message = call.get("message", f"The call is {state}.")
        match state:
            case "done":
                self._run.hear(call)
                if call.get("status") != "succeeded" or "result" not in call:
                    raise AlreadyRan(message, state, call)
                if on_replay := options.get("on_replay"):
                    on_replay(call)
                return call["result"]
            case "denied" | "forbidden":
                raise Denied(message, state, call)
            case "closed" | "turn_over":
                self._run.see(call, told=True)
                raise Closed(message, state, call)
            case "pending":
                raise Pending(
                    f"{call['tool']} is waiting for approval. Call it again once it is answered.", state, call
                )
            case "in_doubt" | "blocked":
                what = "was cut off" if state == "in_doubt" else "did not run, because another call was cut off"
                raise InDoubt(f"{call['tool']} {what}. {DO_NOT_REPEAT} See the inbox.", state, call)
        raise unknown_state(state)


def require_turn(turn: object) -> Turn:
    if isinstance(turn, dict) and turn.keys() == {"session", "key"}:
        raise TypeError("A saved run holds only the turn's ids. Resume it with a context that has the Turn itself.")
    if not isinstance(turn, Turn):
        raise TypeError(f"A guarded tool needs the Turn that `Turnstate.turn` gave, and got {type(turn).__name__}.")
    return turn


def _require_id(value: object, name: str, what: str) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f"{name} must be your own id for the {what}: a string that is the same on every retry.")
    return value
