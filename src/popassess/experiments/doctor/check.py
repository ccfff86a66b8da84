"""The outcome of one check."""

from dataclasses import dataclass
from enum import StrEnum

from popassess.core.errors import PopassessError


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"  # studies run, but something is missing or disturbs them
    FAILED = "FAILED"


@dataclass(frozen=True)
class Check:
    subject: str
    verdict: Verdict
    finding: str
    fix: str = ""


def ok(subject: str, finding: str) -> Check:
    return Check(subject, Verdict.OK, finding)


def note(subject: str, finding: str, fix: str) -> Check:
    return Check(subject, Verdict.NOTE, finding, fix)


def failed(subject: str, finding: str, fix: str) -> Check:
    return Check(subject, Verdict.FAILED, finding, fix)


def from_error(subject: str, error: PopassessError, verdict: Verdict = Verdict.FAILED) -> Check:
    return Check(subject, verdict, error.cause, error.fix)
