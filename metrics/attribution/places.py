"""Which call paths may be named as a cause, and which only work for the function that calls them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.coverage import NOT_CODE, is_unnamed_code
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.core.point import PathResult, path_names

Mask = NDArray[np.bool_]
NOWHERE = -1

_ENTRY = re.compile(r"(int )?(main|MAIN_*)(\(.*)?|__main__:(<module>|main)|<module>|.+\.py")
_HEADER = re.compile(r"\.(h|hh|hpp|hxx|inc)$", re.IGNORECASE)
_LIBRARY_SOURCE = re.compile(r"/(site|dist)-packages/|/lib(64)?/python3|^/usr/(include|src|lib)")
_LIBRARY_ROUTINE = re.compile(
    r"(cblas_|mkl_|scipy_|p)?[sdcz](ge|sy|he|tr|po)(mm|mv|rk|sm|sv|trf|trs|ev[drx]?|gv[dx]?|svd)(_.*)?"
    r"|[sdcz](axpy|dot[cu]?|copy|scal|nrm2)(_.*)?|(d?fftwf?|mkl|blas|LAPACKE|H5[A-Z]*|nc(mpi)?|nf90)_.*"
    r"|H5[A-Z][a-z].*|_*mem(cpy|set|move).*|(void )?(Kokkos|RAJA)::.*"
)
_MAX_HELPER_SIZE = 4  # functions in it, itself included
_MIN_USE = 0.02  # of a function's time, for a call path to count as one of its uses
_NEARLY_ALL = 0.85


def is_construct(name: str) -> bool:
    return name.startswith("!$omp")


def is_import(name: str) -> bool:
    return name.startswith("import ")


def is_operator(name: str) -> bool:
    """One of PyTorch's, as its profiler names them."""
    return name.startswith(("aten::", "autograd::engine::", "c10d::"))


def is_entry(name: str) -> bool:
    return bool(_ENTRY.fullmatch(name))


class Places:
    def __init__(self, tree: Sequence[PathResult]) -> None:
        self.tree, self.names = tree, path_names(tree)
        self.below = np.eye(len(tree), dtype=bool)  # a row holds a path and all that it calls
        for path in reversed(range(len(tree))):
            if tree[path].parent >= 0:
                self.below[tree[path].parent] |= self.below[path]
        self.own_s = np.array([each.time_s for each in tree])
        numbers = {kind: number for number, kind in enumerate(Kind)}
        self._kinds = np.array([numbers[each.kind] for each in tree], np.int64)
        self.is_useful = self.of(Kind.USEFUL)
        self.useful_s = self.below @ (self.own_s * self.is_useful)
        self._holders: dict[frozenset[str], Ints] = {}  # by the names of the helpers

    def of(self, *kinds: Kind) -> Mask:
        return np.array([kind in kinds for kind in Kind])[self._kinds]

    @cached_property
    def rows(self) -> dict[tuple[str, ...], int]:
        """By the names on each path. A function comes before the parallel region that is named after it."""
        return {names: row for row, names in reversed(list(enumerate(self.names)))}

    def called(self, name: str) -> Mask:
        called = np.zeros(len(self.tree), bool)
        called[self._paths_by_name.get(name, [])] = True
        return called

    @cached_property
    def _paths_by_name(self) -> dict[str, list[int]]:
        paths = defaultdict(list)
        for path, each in enumerate(self.tree):
            paths[each.name].append(path)
        return paths

    @cached_property
    def holder(self) -> Ints:
        """The path that is named for each one's own time, or NOWHERE."""
        return self.holder_given(np.zeros(len(self.tree)))

    def holder_given(self, loss: Floats) -> Ints:
        """`loss`, by call path, tells a shared helper from a function that is at fault under any caller."""
        whole = self.below @ loss
        helpers = frozenset(name for name, uses in self._shared.items() if self._is_helper(uses, whole))
        if helpers not in self._holders:
            self._holders[helpers] = self._holder(helpers)
        return self._holders[helpers]

    def _holder(self, helpers: frozenset[str]) -> Ints:
        holder = np.full(len(self.tree) + 1, NOWHERE)  # the last entry serves the roots
        in_helper = np.zeros(len(holder), bool)
        for path, node in enumerate(self.tree):
            above = holder[node.parent]
            has_caller = above != NOWHERE and not _is_vague(self.tree[above].name)
            in_helper[path] = in_helper[node.parent] or (node.name in helpers and above != NOWHERE)
            serves = self._serves(path, above) if has_caller else False
            holder[path] = above if in_helper[path] or serves or not self._is_code(path) else path
        return holder[:-1]

    def _is_code(self, path: int) -> bool:
        node = self.tree[path]
        return node.kind is Kind.USEFUL and node.name not in (*NOT_CODE, NOT_BROKEN_DOWN)

    def _serves(self, path: int, above: int) -> bool:
        """Whether the owner of the program would look for this time in the function above."""
        node, caller = self.tree[path], self.tree[above]
        if is_construct(node.name) or is_unnamed_code(node.name) or _LIBRARY_ROUTINE.fullmatch(node.name):
            return True
        if not has_own_source(caller):
            return False
        is_all_of_caller = self.useful_s[path] >= _NEARLY_ALL * self.useful_s[above]
        inlined = _HEADER.search(node.file) and not _HEADER.search(caller.file) and self._is_small(path)
        return not has_own_source(node) or bool(inlined and is_all_of_caller)

    def _is_small(self, path: int) -> bool:
        inside = [self.tree[each] for each in np.flatnonzero(self.below[path]).tolist()]
        functions = [each for each in inside if each.kind is Kind.USEFUL and not is_construct(each.name)]
        return len(functions) <= _MAX_HELPER_SIZE and not any(each.kind.is_mpi for each in inside)

    @cached_property
    def _shared(self) -> dict[str, Ints]:
        """The uses of each function that has several."""
        uses: dict[str, list[int]] = defaultdict(list)
        for path in np.flatnonzero(self.is_useful & (self.useful_s > 0)).tolist():
            if self.tree[path].name not in self.names[path][:-1] and self.tree[path].parent >= 0:
                uses[self.tree[path].name].append(path)
        return {name: np.array(paths) for name, paths in uses.items() if len(paths) > 1}

    def _is_helper(self, uses: Ints, loss: Floats) -> bool:
        """A small function to which several others hand their work, so that only its callers differ."""
        total = self.useful_s[uses].sum()
        uses = uses[self.useful_s[uses] >= _MIN_USE * total / np.sqrt(len(uses))]
        seconds, callers = self.useful_s[uses], [self.tree[each].parent for each in uses]
        count = len({self.tree[each].name for each in callers})
        if count < 2 or not self._is_small(int(uses[seconds.argmax()])):
            return False
        share = total / (self.own_s @ self.is_useful)
        if _HEADER.search(self.tree[uses[0]].file) or (count >= 4 and share >= _NEARLY_ALL):
            return True
        rate = loss[uses] / seconds
        at_fault = rate >= max(loss[uses].sum() / total / 2, 1e-9)
        if seconds[at_fault].sum() >= _NEARLY_ALL * total:
            return False
        only_call_it = seconds >= _NEARLY_ALL * self.useful_s[callers]
        return bool(share >= _NEARLY_ALL or (count >= 3 and (share >= 0.5 or only_call_it.mean() > 0.5)))

    def caller_of(self, call: int) -> int:
        """The place that makes a call, past a wrapper through which much of the program makes it."""
        place = int(self.holder[call])
        while place != NOWHERE and (parent := self.tree[place].parent) >= 0:
            calls = self.below[place] & ~self.is_useful
            wraps = len({self.tree[each].name for each in np.flatnonzero(calls).tolist()}) == 1
            is_thin = self.useful_s[place] < 0.1 * (self.own_s @ calls)
            callers = {
                self.names[each][-2:] for each in np.flatnonzero(self.called(self.tree[place].name)).tolist()
            }
            if not (wraps and is_thin and len(callers) >= 3) or self.holder[parent] == NOWHERE:
                break
            place = int(self.holder[parent])
        return NOWHERE if place != NOWHERE and is_unnamed_code(self.tree[place].name) else place


def _is_vague(name: str) -> bool:
    """Such a caller says less than anything that it calls."""
    return is_entry(name) or is_unnamed_code(name)


def has_own_source(node: PathResult) -> bool:
    return bool(node.file) and not _LIBRARY_SOURCE.search(node.file)
