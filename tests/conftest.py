"""Fixtures that every area's tests may use."""

import pytest

from gp_control.config import Config


@pytest.fixture
def arm_config():
    """The loaded arm."""
    return Config.load("arm")


@pytest.fixture
def two_link_config():
    return Config.load("two_link")


@pytest.fixture
def arm(arm_config):
    return arm_config.build_robot()


@pytest.fixture
def two_link(two_link_config):
    return two_link_config.build_robot()
