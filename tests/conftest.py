from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def outside_file(name):
    """A public table that may not be redistributed here; the test skips without it."""
    path = ROOT.parent / "shared" / "data" / "outside" / name
    if not path.exists():
        pytest.skip(f"{name} is not part of this repository")
    return path
