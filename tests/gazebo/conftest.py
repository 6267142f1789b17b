"""These tests run real Gazebo. `make test-gazebo` installs it; `make test` leaves them out."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def in_gazebo():
    """The overrides that move a scenario into Gazebo."""
    return ["gazebo.enabled=true", f"gazebo.folder={Path(__file__).parents[2] / '.gazebo'}"]
