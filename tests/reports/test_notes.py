"""The notes file: what is read from it, what never leaves it, and how it survives new data."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.core.errors import InputError
from popassess.reports import check_notes, read_notes, summary_text
from popassess.reports.notes import markdown
from popassess.reports.notes.file import BASIS_FILE, remember, review
from popassess.reports.notes.parse import MAX_CHARACTERS, parse_notes
from tests.helpers.reports import series

IMBALANCE = "imbalance:compute_flux"


def published(notes):
    return repr((notes.prose, notes.reworded, notes.added, notes.dropped))


@pytest.mark.parametrize(
    "heading",
    [
        *(
            "# Internal",
            "#Internal",
            "### internal",
            "   # INTERNAL #",
            "# Interal",
            "# Intern",
            "＃ Internal",
        ),
        *("# Not for the customer", "## Sisäinen", "Notes to self\n===", "Between us\n---", "> # Internal"),
        *("Internal", "Internal:", "**Internal notes**", "[internal]", "- Internal:", "Intrenal remarks"),
        *("Internal - for Monday", "Internal (do not send)", "PRIVATE:", "# Summary (internal)"),
        *("# Internal summary", "```\n# Internal", "```\n# Ours", "```\n# Internal\n```", "<!--"),
        *("<!-- a comment that was not closed\n# Internal\n<!-- the next one -->", "# Internal\n## Summary"),
        *(
            "# Add a remark (internal)",
            "# Internal\n# add the module",
            "# Internal\nSummary\n-------",
            "\\# Internal",
            "# ",
            "\x1b[1;31m# Internal\x1b[0m",
            "\x1b[1mInternal:\x1b(B\x1b[m",
        ),
    ],
)
def test_remarks_stay_internal_however_their_heading_is_typed(heading):
    notes = parse_notes(f"# Summary\nIt scales.\n\n{heading}\nSECRET\n\nSECRET\n# Conclusions\nGood.")
    assert "SECRET" not in published(notes)
    assert notes.prose["summary"].startswith("It scales.")


@given(
    st.lists(st.sampled_from(["```", "<!--", "-->", "text", "", "---", "# Summary", "# Add A", "Action: a"]))
)
def test_nothing_above_the_internal_heading_can_publish_what_is_below(lines):
    assert "SECRET" not in published(parse_notes("\n".join([*lines, "# Internal", "SECRET"])))


def test_a_remark_on_the_same_line_stays_internal():
    notes = parse_notes("# Summary\nIt scales. <!-- SECRET -->\nInternal: SECRET")
    assert notes.prose == {"summary": "It scales."}
    assert "line 3" in notes.notices[0].message


def test_ordinary_text_is_not_taken_for_a_remark():
    text = "Internal buffers are copied.\n#1 is the halo.\n```\n#pragma omp\nprivate\n```\nInterval: 5"
    notes = parse_notes(f"# Summary\n{text}")
    assert (notes.prose, notes.notices) == ({"summary": text}, [])


def test_a_mistyped_heading_is_named_with_its_line():
    notes = parse_notes("\n# Sumary\nIt scales.")
    assert notes.prose == {}
    assert "line 2: `Sumary` is not a known heading" in notes.notices[0].message


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# Summary\r\nIt scales.\r\n",
        "#summary:\rIt scales.",
        "## **SUMMARY** ##\n\nIt scales.  \n\n",
        "Summary\n=======\nIt scales.",
        "#\xa0Summary\nIt scales.",
        "\x1b[1;32m# Summary\x1b[0m\x1b[K\nIt \x1b[31mscales\x1b[0m.",
        "# Internal\nOne file.\n\ufeff# Summary\nIt scales.",
        "\u200b# Sum\xadmary\x00\nIt scales.",
        "# Summary\n<!– a word processor's dashes –>\n# Summary\nIt scales.",
    ],
)
def test_notes_as_people_save_them(text):
    assert parse_notes(text).prose == {"summary": "It scales."}


def test_fields_of_a_finding_run_to_the_next_field_or_empty_line():
    note = parse_notes("# Finding `a:b`\ntitle: T\n**Action:** one\ntwo\nPosition: 2\n\nRemark").reworded[
        "a:b"
    ]
    assert (note.fields, note.position, note.comment) == ({"title": "T", "action": "one two"}, 2, "Remark")


def test_of_two_gains_the_last_counts_and_the_writer_is_told():
    notes = parse_notes("# Finding a\nGain: 5%\nPosition: 1\n\n# Finding a\nGain: 10%\nPosition: 2\n")
    assert (notes.reworded["a"].fields, notes.reworded["a"].position) == ({"gain": "10%"}, 2)
    assert [notice.message.split("`")[1] for notice in notes.notices] == ["Gain:", "Position:"]


def test_a_field_that_is_given_again_continues():
    assert parse_notes("# Add A\nAction: One.\n\nAction:\nTwo.").added["A"].fields == {"action": "One. Two."}


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("# Drop a\nIt is set-up only.", "line 1: `a` is dropped"),
        ("# Drop a\n# Finding a\nAction: Wait.", "line 2: `a` is dropped"),
        ("# Summary\nGood.\n## Internals\nThe solver has two.", "line 3: `Internals` is not a known"),
        ("# Summary\nGood.\n\n[Source]: Smith2020", "`[Source]: Smith2020` defines a link"),
        ("# Add A\n[1]\n\n[1]: https://a.example\n[1]: https://b.example", "b.example` defines a link"),
        ("# Summary\n| a | b |\n|---|---|\n| 1 | 2 | 3 |", "`| 1 | 2 | 3 |` has more cells"),
        ("# Summary\n" + ">" * 20 + " deep", "nested too deeply"),
    ],
)
def test_nothing_is_left_out_silently(text, warning):
    (notice,) = parse_notes(text).notices
    assert warning in notice.message


def test_markdown_that_prints_whole_gets_no_warning():
    table = "a | b\n--|--\n| 1 \\| 2 | 3 |\n| 4 |"
    assert parse_notes(f"# Summary\nSee [it][1].\n\n[1]: https://a.example\n\n{table}").notices == []


def test_a_link_keeps_its_address_in_plain_text():
    text = summary_text(series(4), "# Summary\nSee [the guide](https://a.example/?a&b) or <us@a.example>.")
    assert text.startswith("See the guide (https://a.example/?a&b) or us@a.example.")


def test_findings_are_reworded_dropped_and_added():
    assessment = series(2, 1024)
    assert [finding.id for finding in assessment.findings] == ["communication", IMBALANCE]
    text = summary_text(
        assessment,
        f"# Drop communication:main\n# Finding {IMBALANCE}\nAction: Use *METIS*.\n"
        "# Add Link a faster FFT\nGain: 5%\nAction: Try FFTW.\nPosition: 1",
    )
    assert "1. Link a faster FFT (gain: 5%). Try FFTW.\n2. Some MPI ranks have more work" in text
    assert "Use METIS." in text
    assert "Communication" not in text


def test_dropping_every_finding_does_not_make_the_code_healthy():
    assert "healthy" not in summary_text(series(4), f"# Drop {IMBALANCE}")


def test_an_endless_word_gets_places_to_break_and_keeps_its_letters():
    address = "https://a.example/" + "b" * 100
    html = markdown.inline(f"{'x&' * 100} [short]({address})")
    assert html.count("<wbr>") == 2
    assert html.striptags() == "x&" * 100 + " short"
    assert f'href="{address}"' in html


def test_html_and_images_stay_text():
    html = markdown.blocks("<img src=x> ![a](file.png) [b](javascript:alert(1)) *c*")
    assert html == "<p>&lt;img src=x&gt; ![a](file.png) [b](javascript:alert(1)) <em>c</em></p>\n"


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("# Summary\nÄ".encode("cp1252"), "not UTF-8"),
        ("# Summary\nÄ".encode("utf-16"), "not UTF-8"),
        (b"# Add A\nPosition: first", "not a place in the list"),
        (b"x" * (MAX_CHARACTERS + 1), "longer than"),
    ],
    ids=["cp1252", "utf-16", "position", "long"],
)
def test_unusable_notes_are_refused(tmp_path, content, problem):
    (tmp_path / "notes.md").write_bytes(content)
    with pytest.raises(InputError, match=problem):
        check_notes(series(4), tmp_path)


def render(assessment, folder, acknowledge=False, starter="<!-- starter -->"):
    notices, basis = review(assessment, parse_notes(read_notes(folder)), folder, acknowledge=acknowledge)
    remember(basis, starter, folder)
    return notices


def test_text_survives_new_data_with_a_warning_until_it_is_acknowledged(tmp_path):
    old, new = series(2, 4), series(2, 4, slower=1.5)
    render(old, tmp_path)
    text = f"# Summary\nFast.\n# Background\nA solver.\n# Finding {IMBALANCE}\nSeen before."
    (tmp_path / "notes.md").write_text(text)
    assert check_notes(old, tmp_path) == ()
    for _ in range(2):  # the text was never rendered with the old data, yet it was written against them
        summary, finding = render(new, tmp_path)
        assert "`Summary`" in summary.message
        assert "runtime at 4x1 from 29.7 to 42.0" in summary.message
        assert f"`Finding {IMBALANCE}`" in finding.message
    assert render(new, tmp_path, acknowledge=True) == render(new, tmp_path) == ()
    assert read_notes(tmp_path) == text


def test_editing_one_passage_confirms_that_passage_only(tmp_path):
    (tmp_path / "notes.md").write_text("# Summary\nFast.\n# Conclusions\nGood.")
    render(series(2, 4), tmp_path)
    assert len(render(series(2, 4, 8), tmp_path)) == 2
    (tmp_path / "notes.md").write_text("# Summary\nFaster.\n# Conclusions\nGood.")
    (notice,) = render(series(2, 4, 8), tmp_path)
    assert "`Conclusions`" in notice.message


def test_a_note_on_a_finding_that_is_gone_is_reported(tmp_path):
    (tmp_path / "notes.md").write_text(f"# Finding {IMBALANCE}\nSeen before.")
    (notice,) = render(series(4, skew=0), tmp_path)
    assert notice.code == "notes_unknown_finding"
    assert IMBALANCE in notice.message


def test_only_an_untouched_starter_is_renewed(tmp_path):
    render(series(4), tmp_path, starter="<!-- first -->")
    render(series(4), tmp_path, starter="<!-- second -->")
    assert read_notes(tmp_path) == "<!-- second -->"
    (tmp_path / "notes.md").write_text("<!-- second, edited -->")
    render(series(4), tmp_path, starter="<!-- third -->")
    assert read_notes(tmp_path) == "<!-- second, edited -->"


def test_a_damaged_basis_is_not_taken_for_agreement(tmp_path):
    (tmp_path / BASIS_FILE).write_text("{")
    with pytest.raises(InputError, match="Delete it"):
        check_notes(series(4), tmp_path)
