"""Optional outside data. Tests that need it are skipped where the folder is absent."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("SHERLOCK_TEST_DATA", "tests/no-data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="SHERLOCK_TEST_DATA is not set")
