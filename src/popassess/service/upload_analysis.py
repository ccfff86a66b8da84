"""The program that analyses one upload. Whatever the profiles hold, only this process suffers."""

import os
import resource
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from popassess.core.errors import InputError, PopassessError
from popassess.core.settings import Subject
from popassess.core.study_folder import StudyFolder, is_study_folder
from popassess.service.uploads import Choices, Outcome, UploadFolder, UploadRequest
from popassess.support.archives import is_archive, unpack
from popassess.support.files import write_whole
from popassess.support.masking import mask_secrets
from popassess.support.permissions import make_file

MAX_HOURS = 2
_UNPACKING_BYTES = 2**30  # several may unpack at once, so that a bad archive is refused without a wait
_NICENESS = 10


def analyse_upload(folder: UploadFolder) -> Outcome:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    try:
        request = UploadRequest.model_validate_json(folder.request.read_bytes())
        _limit_memory(_UNPACKING_BYTES)
        profiles = _unpacked(request.source, folder)
        _limit_memory(memory // 2)
        signal.alarm(0)  # its wait does not count
        with FileLock(make_file(folder.path.with_name("queue.lock")), poll_interval=1):
            signal.alarm(MAX_HOURS * 3600)
            return Outcome(assessment_id=_assess(profiles, request.choices, folder.report))
    except PopassessError as error:
        problem = str(error)
    except MemoryError:
        problem = "The portal has too little memory for this. Use `popassess analyse` on a larger machine."
    except Exception as error:  # the page must say something, whatever a reader has met
        traceback.print_exc()
        problem = f"The analysis failed: {error}\nSee {folder.log}."
    return Outcome(problem=mask_secrets(problem).encode(errors="replace").decode())


def _unpacked(source: Path, folder: UploadFolder) -> Path:
    if not is_archive(source):
        return source
    whole = folder.path / "unpacking"  # nothing counts as unpacked until it is checked
    try:
        unpack(source, whole)
        (_study_in(whole, source.name) or whole).rename(folder.unpacked)
    finally:
        for leftover in (folder.received, whole):
            shutil.rmtree(leftover, ignore_errors=True)
    return folder.unpacked


def _study_in(top: Path, archive: str) -> Path | None:
    studies = []
    for parent, subfolders, _ in os.walk(top):
        if is_study_folder(Path(parent)):
            studies.append(StudyFolder(Path(parent)))
            subfolders.clear()
    if not studies:
        return None
    if len(studies) > 1:
        raise InputError(f"{archive} holds {len(studies)} study folders.", "Pack and upload each by itself.")
    from popassess.service.study_analysis import confine

    confine(studies[0])
    return studies[0].path


def _assess(profiles: Path, choices: Choices, out: Path) -> str:
    """The site's cluster describes only its own machine, and the profiles may come from any."""
    from popassess.experiments.config.site import load_site
    from popassess.service.analysis import Analysis, assess_paths
    from popassess.service.publishing import publish

    site_file = os.environ.get("POPASSESS_SITE")
    site = load_site(Path(site_file) if site_file else None)
    cluster = site.cluster(site) if site_file and choices.machine == site.machine else None
    analysis = Analysis(**choices.model_dump(include=set(Analysis.model_fields)))
    subject = Subject(**choices.model_dump(include=set(Subject.model_fields)))
    assessment = assess_paths([profiles], analysis, subject, site.thresholds, cluster, choices.question)
    return publish(assessment, out, site.branding).id


def _limit_memory(limit: int) -> None:
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(
        resource.RLIMIT_DATA, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard)
    )


def _end_when_deleted(folder: UploadFolder) -> None:
    while folder.request.exists():
        time.sleep(0.5)
    _end()


def _end() -> None:
    """With any tool that a reader has started."""
    os.killpg(os.getpid(), signal.SIGKILL)


def main(folder: UploadFolder) -> None:
    def time_is_up(*_: object) -> None:
        problem = (
            f"The analysis took more than {MAX_HOURS} hours. Use `popassess analyse` for these profiles."
        )
        write_whole(folder.outcome, Outcome(problem=problem).model_dump_json())
        _end()

    os.nice(_NICENESS)
    with suppress(OSError):  # when memory runs out, the kernel is to end this process first
        Path("/proc/self/oom_score_adj").write_text("1000", encoding="ascii")
    signal.signal(signal.SIGALRM, time_is_up)
    signal.alarm(MAX_HOURS * 3600)
    threading.Thread(target=_end_when_deleted, args=(folder,), daemon=True).start()
    write_whole(folder.outcome, analyse_upload(folder).model_dump_json())


if __name__ == "__main__":
    main(UploadFolder(Path(sys.argv[1])))
