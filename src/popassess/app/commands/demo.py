"""`popassess demo`."""

from pathlib import Path

from popassess.app import options
from popassess.core.study_folder import StudyFolder


def command(out: options.Out = Path("popassess-demo")) -> None:
    """Build a small MPI solver, assess it on this computer and write its report."""
    from popassess.app.demo_study import compiling_ahead, write_demo_study
    from popassess.app.studying import run_and_show
    from popassess.experiments.state.lock import locked

    folder = StudyFolder(out)
    with locked(folder):
        study, site = write_demo_study(out / "example")
        with compiling_ahead(folder.path):
            run_and_show(study, site, folder)
