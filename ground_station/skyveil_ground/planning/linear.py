"""Linear and integer programs in HiGHS, which comes with cvxpy.

SciPy's copy is not used: it cannot be held to one thread, and prints to standard output.
"""

from typing import Any, NamedTuple

import highspy
import numpy as np
import scipy.sparse as sparse

from skyveil.arrays import Bools, Floats

_OPTIONS = {"output_flag": False, "threads": 1, "mip_max_nodes": 30, "mip_rel_gap": 2e-3}


class Solution(NamedTuple):
    """Prices and regrets mean something only where no variable is whole."""

    values: Floats
    prices: Floats
    """How fast the cost falls as each row's limit rises."""
    regrets: Floats
    """How fast the cost rises with each variable."""


def minimise(
    cost: Floats, matrix: sparse.csc_array, limits: Floats, most: Floats, whole: Bools | None = None
) -> Solution | None:
    """The least `cost` · x with `matrix` @ x ≤ `limits` and 0 ≤ x ≤ `most`; None on failure.

    With `whole` variables, it is the best that a search of a fixed number of nodes finds.
    """
    binding: Any = highspy
    program = binding.HighsLp()
    program.num_row_, program.num_col_ = matrix.shape
    program.col_cost_, program.col_lower_, program.col_upper_ = cost, np.zeros(len(cost)), most
    program.row_lower_, program.row_upper_ = np.full(len(limits), -np.inf), limits
    columns = program.a_matrix_
    columns.start_, columns.index_, columns.value_ = matrix.indptr, matrix.indices, matrix.data
    if whole is not None:
        program.integrality_ = [binding.HighsVarType(int(flag)) for flag in whole]

    solver = binding.Highs()
    for name, value in {**_OPTIONS, "presolve": "off" if whole is None else "on"}.items():
        solver.setOptionValue(name, value)
    solver.passModel(program)
    if solver.run() == binding.HighsStatus.kError:
        # HiGHS refuses one thread in a process that has already started its workers.
        solver.setOptionValue("threads", 0)
        solver.run()
    if solver.getInfo().primal_solution_status != binding.kSolutionStatusFeasible:
        return None
    found = solver.getSolution()
    return Solution(np.array(found.col_value), -np.array(found.row_dual), np.array(found.col_dual))
