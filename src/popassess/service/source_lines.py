"""Quotes the source lines of each finding, from a folder that the user has handed over for it.

A profile may come from anyone, so the path that it names only chooses among the source files in that folder.
"""

import re
import textwrap
from pathlib import Path, PurePosixPath

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding, SourceLines
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.core.source_files import is_source_file
from popassess.experiments.config.site import Site
from popassess.reports.formats import bare_name, printable
from popassess.support.masking import mask_secrets

MAX_MB = 10
_BEFORE, _AFTER = 3, 3
_MAX_WIDTH = 160


def check_source_folder(folder: Path | None, site: Site) -> None:
    """Call it before any long work."""
    if folder and not site.source_lines:
        raise InputError(
            "The site file does not allow source lines in reports (`source_lines: false`).",
            "Leave out `quote_source` or --quote-source.",
        )
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.", "Name the folder that holds the program's source.")


def with_source_lines(assessment: Assessment, folder: Path | None) -> Assessment:
    if folder is None:
        return assessment
    findings = tuple(
        finding.model_copy(update={"source": _quote(finding, folder.resolve())})
        for finding in assessment.findings
    )
    warnings = assessment.warnings
    if any(each.line for each in findings) and not any(each.source for each in findings):
        message = (
            "No source lines are quoted: the folder that was given does not hold the findings' functions."
        )
        warnings += (Notice(code="source_not_found", message=message),)
    return assessment.model_copy(update={"findings": findings, "warnings": warnings})


def _quote(finding: Finding, folder: Path) -> SourceLines | None:
    if not (finding.line and finding.line > 0 and (file := _find(finding.file, folder))):
        return None
    try:
        lines = file.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\n").split("\n")
    except OSError:
        return None
    if finding.line > len(lines) or not _holds_function(lines[: finding.line + _AFTER], finding):
        return None  # another file of that name, or another version
    first = max(1, finding.line - _BEFORE)
    text = textwrap.dedent("\n".join(lines[first - 1 : finding.line + _AFTER]).expandtabs(4))
    quoted = (printable(mask_secrets(line)).rstrip()[:_MAX_WIDTH] for line in text.split("\n"))
    return SourceLines(first_line=first, lines=tuple(quoted))


def _find(named: str, folder: Path) -> Path | None:
    """The program was built elsewhere, so the longest end of its path that exists in the folder is taken."""
    parts = [part for part in PurePosixPath(printable(named)).parts if part != "/"]
    for start in range(len(parts)):
        try:
            file = folder.joinpath(*parts[start:]).resolve(strict=True)
        except (OSError, RuntimeError):  # the second is a loop of links
            continue
        if not (file.is_relative_to(folder) and file.is_file() and is_source_file(file.name)):
            continue
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if not is_hidden and file.stat().st_size <= MAX_MB * 10**6:
            return file
    return None


def _holds_function(lines: list[str], finding: Finding) -> bool:
    """Whether a word of the region's name is there. Fortran's compilers change its case and its ends."""
    words = re.findall(r"[^\W_]\w*", bare_name(finding.region or "").partition("<")[0].rpartition("::")[2])
    names = {word.rpartition("_MOD_")[2].strip("_").lower() for word in words}
    return not words or not names.isdisjoint(
        word.strip("_") for word in re.findall(r"\w+", "\n".join(lines).lower())
    )
