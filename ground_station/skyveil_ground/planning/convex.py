"""The cvxpy atoms in use, with the types that cvxpy's own exports lack."""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy

from skyveil.arrays import Floats

Expression = Any
"""cvxpy's operators are untyped, so a precise type would not survive any arithmetic."""

_untyped: Any = cvxpy

multiply: Callable[[Floats, Expression], Expression] = _untyped.multiply
total: Callable[[Expression], Expression] = _untyped.sum
sum_squares: Callable[[Expression], Expression] = _untyped.sum_squares
vstack: Callable[[Sequence[Expression]], Expression] = _untyped.vstack
