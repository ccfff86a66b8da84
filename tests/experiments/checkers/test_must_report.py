"""What MUST 1.9 wrote about `programs/messages.c`."""

import json
from pathlib import Path

import pytest

from popassess.core.correctness import merged
from popassess.experiments.checkers.base import Redactor
from popassess.experiments.checkers.must_report import parse_report
from tests.helpers.checks import MUST_REPORTS, line_of

BUILD = Redactor((Path("/scratch/alice/out/builds/default/check-mpi"),))


def text_of(name):
    return (MUST_REPORTS / f"{name}.json").read_text()


def parsed(text, redactor=BUILD):
    defects, is_whole = parse_report(text, redactor)
    assert is_whole
    return merged(defects)


def at(comment):
    return f"messages.c:{line_of('messages.c', comment)}"


def test_each_error_has_its_ranks_call_file_and_line_once():
    defects = parsed(text_of("three-errors"))
    assert [
        (each.kind, each.severity, each.ranks, each.call, each.function, each.where) for each in defects
    ] == [
        ("type_mismatch", "error", (0, 1), "MPI_Recv", "mix_types", at("floats")),
        ("buffer_overlap", "error", (0, 1), "MPI_Irecv", "overlap", at("second buffer")),
        ("leak", "error", (0, 1), "MPI_Type_contiguous", "leak", at("never freed")),
    ]
    assert [place.where for place in defects[0].places] == [at("sends ints"), at("floats")]
    assert defects[0].message.endswith("receive of count 4 with type:MPI_FLOAT)")
    assert "graph" not in defects[0].message + defects[1].message


def test_a_deadlock_is_at_the_calls_that_wait():
    (defect,) = parsed(text_of("deadlock"))
    assert (defect.kind, defect.call, defect.where, defect.ranks) == (
        "deadlock",
        "MPI_Recv",
        at("both receive"),
        (0, 1),
    )


def test_mismatched_collectives_name_both_calls():
    defect = parsed(text_of("collectives"))[0]
    assert (defect.kind, defect.call, defect.where) == ("collective_mismatch", "MPI_Bcast", at("broadcasts"))
    assert [(place.action, place.rank, place.where) for place in defect.places] == [
        ("MPI_Barrier", 1, at("synchronises")),
        ("MPI_Bcast", 0, at("broadcasts")),
    ]


def test_a_mismatch_is_one_error_whichever_call_came_last():
    at_receive = json.loads(text_of("three-errors"))["messages"][0]
    at_send = at_receive | {"from": at_receive["references"][0] | {"ranks": [0]}}
    (defect,) = parsed(json.dumps({"messages": [at_send, at_receive]}))
    assert (defect.call, defect.where, len(defect.places)) == ("MPI_Recv", at("floats"), 2)


def test_a_clean_run():
    assert parsed(text_of("clean")) == []


@pytest.mark.parametrize("name", ["three-errors", "deadlock", "collectives"])
def test_no_folder_of_the_site_is_kept_even_if_it_is_unknown(name):
    assert "alice" not in repr(parsed(text_of(name), Redactor()))


def test_links_paths_and_secrets_leave_a_message():
    text = (
        'Bad <a href="/scratch/x.html">view (/scratch/my project/x.html)</a> of /home/alice/lib/y.so<br>'
        "on the communicator hunter2hunter2, send/receive, if size<3."
    )
    report = json.dumps({"messages": [{"type": "Warning", "error_id": "MUST_WARNING_NEW", "text": text}]})
    (defect,) = parsed(report, Redactor(others=(Path("/scratch/my project"),), secrets={"hunter2hunter2"}))
    assert defect.message == "Bad view (x.html) of y.so on the communicator ***, send/receive, if size<3."
    assert (defect.severity, defect.kind) == ("warning", "mpi_usage")


def test_a_report_that_was_cut_short_keeps_its_first_errors():
    text = text_of("three-errors")
    defects, is_whole = parse_report(text[: text.index("MUST_ERROR_OVERLAPPED")], BUILD)
    assert ([each.kind for each in defects], is_whole) == (["type_mismatch"], False)


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"messages": [3]}', '{"messages": ['])
def test_what_is_no_report_is_not_clean(text):
    assert parse_report(text, BUILD) == ([], False)
