import os

import pytest

from popassess.core.assessment import FILE_NAME, MAX_BYTES, Assessment
from popassess.core.errors import InputError


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    (tmp_path / FILE_NAME).touch()
    os.truncate(tmp_path / FILE_NAME, MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 500 MB"):
        Assessment.load(tmp_path)
