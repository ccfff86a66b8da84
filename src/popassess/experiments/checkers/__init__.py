"""The correctness tools that a study's `checks` can name."""

from popassess.core.correctness import CheckName
from popassess.experiments.checkers.archer import Archer
from popassess.experiments.checkers.base import Checker
from popassess.experiments.checkers.must import Must

CHECKERS: dict[CheckName, Checker] = {"mpi": Must(), "races": Archer()}
