from typing import Any

from ._wire import Call, Request

# Every InDoubt says this, because a framework that catches one gives its text to the model with "please try again".
DO_NOT_REPEAT = "It may have happened, so do not try again: a person must check first."


class TurnstateError(Exception):
    """The base of what the gate raises. Only a `Denied` is a "no".

    `code` is the server's error code, the call's state, or one of the client's own: `unreachable`, `bad_reply`,
    `bad_webhook`, `not_recorded` or `name_clash`.
    """

    def __init__(self, message: str, code: str = "", call: Call | None = None, request: Request | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.call = call
        self.request = request


class NotRun(TurnstateError):
    """The tool was not run, and the agent can go on. Give the message to the model as the tool's result."""

    call: Call


class Denied(NotRun):
    """A person or a rule said no."""


class Closed(NotRun):
    """Nobody said no: time ran out, or the turn ended. While the turn lasts, the same call asks anew."""


class AlreadyRan(NotRun):
    """The call ran before, and left no result to give. `call["status"]` says how it went."""


class BadArguments(NotRun):
    """The arguments do not fit the tool's schema, or the gate cannot take them. Nobody was asked: there is no call."""

    tool: str

    @classmethod
    def of(cls, tool: str, problem: str, code: str = "invalid") -> "BadArguments":
        problem = problem.encode(errors="backslashreplace").decode()  # it may quote half of a surrogate pair
        message = f"{tool} did not run, because its arguments are not valid: {problem}. Correct them and call it again."
        error = cls(message, code)
        error.tool = tool
        return error


class ArgumentsFault(TurnstateError):
    """The server's refusal of a call's arguments, which the turn raises as `BadArguments`."""


class Pending(TurnstateError):
    """A person has yet to answer, and the caller chose to suspend. Make the same call later, in any process."""

    call: Call


class InDoubt(TurnstateError):
    """This call, or another of its session, has started and has no recorded outcome. Stop the agent."""


class NotRecorded(InDoubt):
    """The tool ran, but the server did not record how it went. `outcome` is what it returned or raised."""

    outcome: Any


class Verdict(Exception):
    """What a tool says of its own effect."""

    _origin: str | None = None  # the call whose tool raised it first


class Failed(Verdict):
    """A tool raises this to say that it ran and failed. The message is stored, for the model."""


class NotHappened(Verdict):
    """A tool raises this to say that it certainly had no effect. It may be approved again."""


def unknown_state(state: object) -> TurnstateError:
    message = f"turnstate gave the unexpected state {state!r}, so the tool was not run."
    return TurnstateError(f"{message} Check the url, or upgrade this client.", "bad_reply")
