"""How a long job says where it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the present stage and the share of that stage that is done, from 0 to 1."""


def no_progress(stage: str, share: float) -> None:
    pass
