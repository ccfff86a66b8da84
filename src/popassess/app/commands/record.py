"""`popassess record`."""

from typing import Annotated

import typer

from popassess.app import options
from popassess.app.terminal import err
from popassess.core.errors import PopassessError

CONTEXT = {"allow_interspersed_args": False}  # the command's own options need no `--` before them


def command(
    words: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as `srun ./app` or `bash job.sh`.")
    ],
    out: options.Out,
    site: options.SiteFile = None,
) -> None:
    """Run a command under the built-in profiler, and keep its recording.

    The program needs no rebuild. Its output and exit status are passed on.
    """
    from popassess.profiles.builtin.hangs import explain_recording
    from popassess.service.recording import make_recorder
    from popassess.support.child_process import exit_as

    recorder = make_recorder(out, site)
    status = recorder.run(words)
    try:
        index = recorder.finish(status)
    except (PopassessError, OSError) as error:  # the status belongs to the command
        err.print(f"popassess: the recording in {out} could not be finished: {error}")
        exit_as(status)
    if index and (explanation := explain_recording(out)):
        err.print(f"popassess: the run did not finish. {explanation.text}")
    if index is None:
        err.print(
            "popassess: nothing was recorded. No program used MPI or threads, or ran for a tenth of a "
            f"second. Check that the program is linked dynamically, that every node can write to {out}, "
            "and that LD_PRELOAD reaches it: `srun --export=NONE` drops it."
        )
    elif len(index.programs) > 1:
        err.print(f"popassess: {len(index.programs)} parallel programs were recorded. To assess one:")
        for number, program in enumerate(index.programs):
            chosen = f"; also assessed by `popassess metrics {out}`" if number == index.assessed else ""
            err.print(f"  popassess metrics {out / program.folder}  ({program.seconds:.3g} s{chosen})")
    exit_as(status)
