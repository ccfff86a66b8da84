import pytest

from popassess.metrics import assess
from popassess.profiles import read


@pytest.fixture
def assessed(tmp_path):
    def point_and_warnings(trace, **options):
        assessment = assess([read(trace.write(tmp_path / "app.prv"))], **options)
        return assessment.points[0], {warning.code for warning in assessment.warnings}

    return point_and_warnings
