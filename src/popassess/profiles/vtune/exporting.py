"""Exports from a result that has none, made by the `vtune` on PATH."""

import shutil
import stat
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.vtune.document import Document, parse
from popassess.profiles.vtune_exports import EXPORTS, PROGRAMS, Export

TIME_LIMIT_S = 1800  # the first report may have to finalise the result


def program() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


def export(vtune: str, result: Path) -> list[Document]:
    """VTune writes into a result while it reports, so it only gets a copy."""
    documents = []
    try:
        with tempfile.TemporaryDirectory(prefix="popassess-vtune-") as scratch:
            source = _writable_copy(result, Path(scratch, "copy"))
            for each in EXPORTS:
                output = Path(scratch, each.file_name)
                failure = _attempt(vtune, each, source, output)
                if failure is None:
                    documents.append(replace(parse(output), path=result / each.file_name))
                elif each.required:
                    raise ProfileError(
                        f"`{vtune} -report {each.report}` failed for {result}: {failure}",
                        "Export the reports with the VTune release that made the result.",
                    )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ProfileError(
            f"Cannot export the reports of {result}: {str(error)[:300]}.",
            "They are made from a copy, so TMPDIR needs room for the result. Or export them yourself.",
        ) from error
    return documents


def _writable_copy(result: Path, folder: Path) -> Path:
    """Links are followed, since VTune would write through them."""
    copy = shutil.copytree(result, folder / result.resolve().name, ignore_dangling_symlinks=True)
    for entry in (copy, *copy.rglob("*")):
        entry.chmod(entry.stat().st_mode | stat.S_IWUSR)
    return copy


def _attempt(vtune: str, wanted: Export, result: Path, output: Path) -> str | None:
    """None once an attempt has written `output`; otherwise VTune's last words."""
    words = ""
    for arguments in wanted.attempts(str(result), str(output)):
        done = subprocess.run(
            [vtune, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIME_LIMIT_S,
        )
        if done.returncode == 0 and output.is_file():
            return None
        output.unlink(missing_ok=True)
        words = done.stderr.strip().rpartition("\n")[2][:300] or f"exit status {done.returncode}"
    return words
