"""POP performance assessments of parallel programs."""

from importlib import import_module
from types import ModuleType

_PARTS = frozenset({"core", "experiments", "flows", "history", "metrics", "profiles", "reports", "service"})


def __getattr__(name: str) -> ModuleType:
    """Load a part on first use, so that `import popassess` stays cheap."""
    if name in _PARTS:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
