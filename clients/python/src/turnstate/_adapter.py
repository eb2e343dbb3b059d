"""What the adapters share."""

from collections.abc import Callable
from typing import Any

from ._errors import Failed, NotHappened, NotRun
from ._turn import Turn, require_turn

# The turn, or a function that finds it in the run's context, for an agent that is built once.
TurnSource = Turn | Callable[[Any], Turn]

# The errors whose text the model gets as the tool's result.
FOR_THE_MODEL = (NotRun, Failed, NotHappened)


def turn_of(source: TurnSource, context: object) -> Turn:
    return require_turn(source(context) if callable(source) else source)
