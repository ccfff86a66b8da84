import contextlib
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from popassess.core.errors import InputError
from popassess.core.settings import Branding, Thresholds
from popassess.support.yaml_file import MAX_BYTES, load_yaml, parse_yaml


class Sample(BaseModel, extra="forbid"):
    version: str
    count: int = 1
    branding: Branding | None = None
    limits: dict[str, Thresholds] = {}
    rows: tuple[Thresholds, ...] = ()


def refusal(text):
    with pytest.raises(InputError) as caught:
        parse_yaml(text, Sample, "s.yaml")
    return str(caught.value)


@pytest.mark.parametrize("typed", ["1.10", "1:30:00", "no", "010", "0x1F", "2024-01-02", "1e3", "1_000", "="])
def test_a_scalar_stays_as_typed(typed):
    assert parse_yaml(f"version: {typed}", Sample, "s").version == typed


def test_a_windows_file_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "é s.yaml"
    path.write_bytes("\ufeff---\r\nversion: |\r\n  é\r\n  b\r\n\r\ncount: 3 \r\n".encode())
    assert load_yaml(path, Sample) == Sample(version="é\nb\n", count=3)


def test_keys_may_have_any_case_unless_the_user_chooses_them():
    read = parse_yaml("Version: A\nLIMITS: {Strict: {Good: 0.9}, strict: {}}", Sample, "s")
    assert read == Sample(version="A", limits={"Strict": Thresholds(good=0.9), "strict": Thresholds()})


def test_tabs_may_separate_and_stay_in_text():
    text = "version:\t'“a”\tb'\t# why\n\t\n\t# more\ncount:\t 3\t\nrows: [{good:\t1,\tpoor: 0.5}]\n\t"
    expected = Sample(version="“a”\tb", count=3, rows=[Thresholds(good=1, poor=0.5)])
    assert parse_yaml(text, Sample, "s") == expected


def test_an_empty_value_keeps_the_default():
    assert parse_yaml("version: a\ncount:\nbranding:  # later\n", Sample, "s") == Sample(version="a")


def test_merged_keys_can_be_replaced():
    text = "version: a\nlimits:\n  a: &a {good: 0.9, poor: 0.5}\n  b: {<<: *a, poor: 0.4}"
    assert parse_yaml(text, Sample, "s").limits["b"] == Thresholds(good=0.9, poor=0.4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: a\ncount: 1\ncount: 2", "line 3: `count` is given twice, first on line 2"),
        ("version: a\ncuont:", "line 2: unknown key `cuont`. The nearest valid key is `count`"),
        (
            "version: a\nbranding:\n  color: x",
            "line 3: unknown key `branding.color`. The nearest valid key is `colour`",
        ),
        (
            "version: a\nrows:\n- good: 1\n- Pour: 1",
            "line 4: unknown key `rows.Pour`. The nearest valid key is `poor`",
        ),
        ("version: a\ncount: 1,5", "line 2: `count`: expected a whole number, not '1,5'"),
        ("version: a\nbranding:\n  colour: #aa0000", "line 3: the value starts with `#`"),
        ("version: a\n\tcount: 1", "Line 2 has a tab"),
        ("version: a\nbranding:\n  \tcolour: x", "Line 3 has a tab"),
        ("version: a\nVersion: b", "line 2: `version` is given twice"),
        ("version: “1.10”", "line 1: the value starts with a curly quote"),
        ("version: “a: b”", "Line 1 has curly quotes"),
        ("```yaml\nversion: a\n```", "Line 1 is a Markdown fence"),
        ("version: a\n\x07", "line 2: there is a control character"),
        ('version: "a\\0"', "line 1: an escape"),
        ('version: "\\U99999999"', "Line 1 has a backslash in double quotes"),
        ("version: a\nlimits: {a:{good: 1}}", "Line 2 needs a space after a colon"),
        ("version: éééééééé\n\ud800\n\n\n", "line 2: there is a control character"),
        ("count: 1\nversion:\xa0a\nrows: []", "Line 2 has a no-break space"),
        ("version: !secret a", "tags are not read"),
        ("version: a\n---\nversion: b", "line 2: expected a single document"),
        ("", "`version` is missing"),
        ("- a", "expected lines of `key: value`"),
    ],
)
def test_an_error_names_its_line_and_cause(text, message):
    assert message in refusal(text)


def test_a_misspelt_key_is_not_also_missing():
    assert "missing" not in refusal("versoin: a")


def test_limits_are_refused():
    doubling = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
    assert "50,000 values" in refusal(doubling)
    assert "1,000 aliases" in refusal("a: &a x\nb: [" + "*a, " * 1001 + "]")
    assert "30 levels" in refusal("a: " + "[" * 100_000)
    assert "30 levels" in refusal("a: &a [*a]")
    assert "1,000,000 bytes" in refusal("#" * (MAX_BYTES + 1))


def test_what_is_not_a_text_file_is_named(tmp_path):
    (tmp_path / "wide").write_text("version: a", encoding="utf-16")
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"wide": "not UTF-8", "pipe": "not a file", "gone": "No such file"}.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            load_yaml(tmp_path / name, Sample)


PIECES = [
    "version",
    "rows",
    "limits",
    ": ",
    "\n",
    "  ",
    "- ",
    "&a ",
    "*a",
    "<<",
    "\t",
    *"[]{},'\"#|>?!%\\1",
    "\\U99999999",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(InputError):
        assert isinstance(parse_yaml(text, Sample, "s").version, str)
