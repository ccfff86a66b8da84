"""A named formula, and the tree that formulas make."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from popassess.core.quantity import Quantity

Rule = Literal["product", "sum"]
REFERENCE = "reference_"
SIZES = ("work", "cores")


@dataclass(frozen=True)
class Formula:
    """The names of `compute`'s parameters say what it needs.

    Each is a Quantity's value, `cores` or `work`; with `reference_` in front it is the reference point's.
    """

    key: str
    label: str
    text: str
    meaning: str
    compute: Callable[..., float]
    bounded: bool = True  # sound data cannot take it above 1

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        code = self.compute.__code__
        return code.co_varnames[: code.co_argcount]

    @cached_property
    def needs(self) -> tuple[Quantity, ...]:
        return tuple(
            Quantity(name) for name in self.parameters if name not in SIZES and not name.startswith(REFERENCE)
        )

    @cached_property
    def reference_needs(self) -> tuple[Quantity, ...]:
        names = (name.removeprefix(REFERENCE) for name in self.parameters if name.startswith(REFERENCE))
        return tuple(Quantity(name) for name in names if name not in SIZES)


@dataclass(frozen=True)
class Node:
    """A formula and its factors. By the rule `sum` their losses, 1 less each value, add up to its loss."""

    formula: Formula
    children: tuple["Node", ...] = ()
    rule: Rule = "product"

    def walk(self, parent: str | None = None, depth: int = 0) -> Iterator[tuple["Node", str | None, int]]:
        """Itself and all below it, each with its parent's key and its depth."""
        yield self, parent, depth
        for child in self.children:
            yield from child.walk(self.formula.key, depth + 1)


def split(formula: Formula, *children: Formula | Node, rule: Rule = "product") -> Node:
    return Node(formula, tuple(each if isinstance(each, Node) else Node(each) for each in children), rule)
