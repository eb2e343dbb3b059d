"""What the adapters share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._errors import Failed, NotHappened, NotRun, Pending
from ._turn import Turn, require_turn

# The turn, or a function that finds it in the run's context, for an agent that is built once.
TurnSource = Turn | Callable[[Any], Turn]

# The errors whose text the model gets as the tool's result.
FOR_THE_MODEL = (NotRun, Failed, NotHappened)


def turn_of(source: TurnSource, context: object) -> Turn:
    return require_turn(source(context) if callable(source) else source)


@contextmanager
def running(tool: str) -> Iterator[None]:
    """Keeps the model from taking the refusal of a guarded call inside a tool to mean that the tool did not run."""
    try:
        yield
    except (NotRun, Pending) as error:
        message = f"{tool} started and may have had an effect. It stopped at its call of {error.call['tool']}."
        raise RuntimeError(message) from error
