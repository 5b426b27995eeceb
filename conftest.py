"""Fixtures for the tests of every folder."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from dutypoint.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cli():
    """Run `dutypoint` in this process and require an exit status."""

    def run(*words, status=0):
        result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets described in docs/figures/README.md."""
    folder = os.environ.get("DUTYPOINT_DATA")
    if not folder:
        pytest.skip("DUTYPOINT_DATA names no folder of public data")
    return Path(folder)
