"""Where the test data is."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RECORDED = ROOT / "tests/data/recorded"
# Other people's profiles are not ours to distribute, so the tests that read them skip without them.
PUBLIC = Path(os.environ.get("POPASSESS_PUBLIC_DATA", ROOT.parent / "shared/data/public"))

needs_public = pytest.mark.skipif(not PUBLIC.is_dir(), reason="no public samples: set POPASSESS_PUBLIC_DATA")
