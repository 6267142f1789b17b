"""Lets leaves cross a network that loses packets."""

import os
from pathlib import Path

_VARIABLES = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"


def use_small_packets() -> None:
    """Call it before the process makes its node. A user's own profiles are left in force.

    Fast DDS sends datagrams of 64 kB, which IP splits into 45 packets. If one is lost, all are:
    at 5 % loss only one datagram in ten arrives, and the exchange stalls for good.
    """
    if not any(map(os.environ.get, _VARIABLES)):
        os.environ[_VARIABLES[0]] = str(Path(__file__).with_suffix(".xml"))
