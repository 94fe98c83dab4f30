"""For tests that need more than Python packages."""

import os

import pytest


def skip_without(what):
    """A full run sets TARRY_NO_SKIP, and must have everything."""
    if os.environ.get("TARRY_NO_SKIP"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")
