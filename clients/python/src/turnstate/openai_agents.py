"""The adapter for the OpenAI Agents SDK."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from agents import AgentsException, FunctionTool, ModelBehaviorError, RunContextWrapper
from agents.tool import maybe_invoke_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from ._adapter import FOR_THE_MODEL, TurnSource, running, turn_of
from ._errors import InDoubt, NotRecorded, TurnstateError
from ._turn import Args, CallOptions, check_options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["guard"]


def guard(turn: TurnSource, tool: FunctionTool, **options: Unpack[CallOptions]) -> FunctionTool:
    """Returns a copy of the tool that waits for a person's approval, and runs at most once.

    With `suspend`, a pending call interrupts the run. To go on, approve the interruption. That allows nothing: the call
    still runs only if a person allowed it, and waits if nobody has answered yet.
    """
    check_options(options)
    suspend = options.pop("suspend", False)
    if not isinstance(tool, FunctionTool):
        raise TypeError(
            "guard takes a tool that @function_tool made. Other tools run elsewhere, and cannot be guarded."
        )
    if suspend and tool.needs_approval:
        raise TypeError("A guarded tool that suspends sets needs_approval itself, so remove yours.")
    # The SDK turns a tool's exception into ordinary text, which would be recorded as success. This copy raises it.
    raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def invoke(run: ToolContext[Any], text: str) -> Any:
        gate = turn_of(turn, run.context)

        async def run_tool(sent: Args) -> Any:
            with running(tool.name):
                return await raising.on_invoke_tool(run, json.dumps(sent))

        try:
            args = _parse(tool, text)
            with _unwrapped():
                return await gate.acall(tool.name, args, run_tool, **options)
        except FOR_THE_MODEL as error:
            return str(error)
        except TurnstateError:
            raise  # this stops the run
        except Exception as error:
            words = await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=run, error=error
            )
            if words is None:
                raise
            return words

    async def is_pending(run: RunContextWrapper[Any], args: Args, _id: str) -> bool:
        with _unwrapped():
            call = await turn_of(turn, run.context).aask(tool.name, args, **options)
        return call["state"] == "pending"

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    if suspend:
        guarded.needs_approval = is_pending
    return guarded


def _parse(tool: FunctionTool, text: str) -> Any:
    try:
        return json.loads(text or "{}")
    except ValueError as error:
        raise ModelBehaviorError(f"Invalid JSON input for tool {tool.name}: {error}") from error


class _TurnstateError(TurnstateError, AgentsException):
    pass


class _InDoubt(InDoubt, AgentsException):
    pass


class _NotRecorded(NotRecorded, AgentsException):
    pass


@contextmanager
def _unwrapped() -> Iterator[None]:
    """Lets the gate's errors out of the run with their own types. The SDK wraps any but its own in a UserError."""
    try:
        yield
    except TurnstateError as error:
        kind = {TurnstateError: _TurnstateError, InDoubt: _InDoubt, NotRecorded: _NotRecorded}.get(type(error))
        if kind is None:
            raise
        twin = kind(str(error))
        vars(twin).update(vars(error))
        raise twin from error.__cause__
