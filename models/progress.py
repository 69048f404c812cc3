"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the name of a stage, and the share of it that is done."""
StageProgress = Callable[[float], None]
"""Takes the share of one stage that is done."""
