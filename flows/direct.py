"""Run the study flow in this process, as the command line does."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.experiments.precheck import check_study
from popassess.experiments.state.lock import locked
from popassess.experiments.state.progress import Progress
from popassess.flows.embedded import prefect_server
from popassess.reports import check_folder

if TYPE_CHECKING:
    from popassess.service.study import StudyResult


def run_directly(
    study: Path, site: Path | None, folder: StudyFolder, show: Callable[[Progress], None]
) -> "StudyResult":
    """SIGTERM is raised as KeyboardInterrupt, like Ctrl-C."""
    check_folder(folder.path)  # these two before Prefect's slow start
    check_study(load_study(study), load_site(site), folder)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Prefect passes it on after ending the flow
    with locked(folder):  # a second process is refused before Prefect's slow start
        show(Progress(message="Starting Prefect"))
        with prefect_server(folder):
            from popassess.flows.study import assess_study, progress_display

            progress_display.set(show)
            state = assess_study(study, site, folder.path, return_state=True)
            if state.is_cancelled():
                raise StudyCancelledError(state.message or "The study was cancelled.")
            return cast("StudyResult", state.result())
