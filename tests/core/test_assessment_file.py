import os

import pytest

from popassess.core.assessment import FILE_NAME, MAX_BYTES, Assessment
from popassess.core.errors import InputError
from tests.helpers.reports import series


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    (tmp_path / FILE_NAME).touch()
    os.truncate(tmp_path / FILE_NAME, MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 500 MB"):
        Assessment.load(tmp_path)


def test_a_path_that_is_not_utf_8_is_stored_and_read_back(tmp_path):
    assessment = series(2).model_copy(update={"provenance": {"reproduce": os.fsdecode(b"gr\xf6\xdfe")}})
    (tmp_path / "assessment.json").write_bytes(assessment.to_json().encode())
    assert Assessment.load(tmp_path) == assessment
