"""The adapter for LangChain."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from ._adapter import FOR_THE_MODEL, TurnSource, running, turn_of
from ._errors import Pending
from ._turn import Args, CallOptions, check_options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["guard"]

Reply = ToolMessage | Command[Any]


def guard(turn: TurnSource, tools: Iterable[BaseTool], **options: Unpack[CallOptions]) -> AgentMiddleware[Any, Any]:
    """Returns middleware with which these tools wait for a person's approval, and run at most once.

    Put it last, so that no other middleware can change an approved call or retry it.

    With `suspend`, a pending call interrupts the graph, with the call as the interrupt's value. To go on, invoke the
    thread with `None`. A call that is still pending interrupts it again.
    """
    check_options(options)
    listed = list(tools)
    if not all(isinstance(tool, BaseTool) for tool in listed):
        raise TypeError("guard takes a list of tools that @tool made, and not names or plain functions.")
    return _Guard(turn, [tool.name for tool in listed], options)


class _Guard(AgentMiddleware[Any, Any]):
    def __init__(self, turn: TurnSource, names: list[str], options: CallOptions) -> None:
        self._turn = turn
        self._names = names
        self._options = options

    @property
    def name(self) -> str:
        return f"Turnstate({', '.join(self._names)})"

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        name, args = request.tool_call["name"], request.tool_call["args"]
        if name not in self._names:
            return handler(request)
        turn, exchange = turn_of(self._turn, request.runtime.context), _Exchange(request)

        def run(sent: Args) -> object:
            with running(name):
                return exchange.keep(handler(exchange.request_with(sent)))

        while True:
            try:
                return exchange.reply_for(turn.call(name, args, run, **self._options))
            except (*FOR_THE_MODEL, _ErrorReply) as error:
                return exchange.reply_to(error)
            except Pending as pending:
                interrupt(pending.call)  # returns if the graph was resumed with a value, which decides nothing

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        name, args = request.tool_call["name"], request.tool_call["args"]
        if name not in self._names:
            return await handler(request)
        turn, exchange = turn_of(self._turn, request.runtime.context), _Exchange(request)

        async def run(sent: Args) -> object:
            with running(name):
                return exchange.keep(await handler(exchange.request_with(sent)))

        while True:
            try:
                return exchange.reply_for(await turn.acall(name, args, run, **self._options))
            except (*FOR_THE_MODEL, _ErrorReply) as error:
                return exchange.reply_to(error)
            except Pending as pending:
                interrupt(pending.call)


class _ErrorReply(Exception):
    """The tool's reply stands for an exception, so the call must not be recorded as a success."""


class _Exchange:
    """Converts between LangChain's messages for one tool call, and the JSON that the gate stores."""

    def __init__(self, request: ToolCallRequest) -> None:
        self._request = request
        self._reply: Reply | None = None  # set if the tool ran here

    def request_with(self, args: Args) -> ToolCallRequest:
        return self._request.override(tool_call={**self._request.tool_call, "args": args})

    def keep(self, reply: Reply) -> object:
        self._reply = reply
        if not isinstance(reply, ToolMessage):
            return reply  # a Command is not JSON, so the call is finished without it
        if reply.status == "error":
            raise _ErrorReply
        return {"content": reply.content, "artifact": reply.artifact}

    def reply_for(self, stored: Any) -> Reply:
        return self._reply or self._message(content=stored["content"], artifact=stored["artifact"])

    def reply_to(self, error: Exception) -> Reply:
        return self._reply or self._message(content=str(error), status="error")

    def _message(self, **fields: Any) -> ToolMessage:
        return ToolMessage(name=self._request.tool_call["name"], tool_call_id=self._request.tool_call["id"], **fields)
