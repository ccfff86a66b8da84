"""`popassess demo`."""

from pathlib import Path

from .. import options


def command(out: options.Out = Path("popassess-demo")) -> None:
    """Build a small MPI solver, assess it on this computer and write its report."""
    from ...experiments.lock import hold
    from ..demo_study import write_demo_study
    from ..studying import run_and_show

    with hold(out):
        run_and_show(*write_demo_study(out / "example"), out)
