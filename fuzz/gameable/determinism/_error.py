"""The harness's one error."""

from __future__ import annotations


class DeterminismError(AssertionError):
    """Code is not deterministic, or could not be shown to be. A test runner reports it as a failed assertion."""

    def __init__(
        self,
        message: str,
        *,
        label: str = "",
        iteration: int | None = None,
        outputs: tuple[str, ...] = (),
        tokens: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.label = label
        self.iteration = iteration
        """The call that differed from the first, counting from 1."""
        self.outputs = outputs
        """What the first call and that one did. They are text, because a later call may change the objects."""
        self.tokens = tokens


def label_of(fn: object) -> str:
    return str(getattr(fn, "__qualname__", None) or repr(fn))
