"""A harness that shows code to give the same answer every time: by running it, and by reading it."""

from gameable.determinism._equality import deep_equal_deterministic
from gameable.determinism._functions import assert_no_forbidden_ops, inspect_function_forbidden
from gameable.determinism._harness import assert_deterministic
from gameable.determinism._paths import scan_paths
from gameable.determinism._results import DeterminismError

__all__ = [
    "DeterminismError",
    "assert_deterministic",
    "assert_no_forbidden_ops",
    "deep_equal_deterministic",
    "inspect_function_forbidden",
    "scan_paths",
]
