"""Sets Fast DDS up for nodes that may be killed, and for networks that lose packets.

- UDP, not shared memory. A killed process can leave a port in shared memory that stays deaf, and
  a slow one that is pushed aside while it holds a port's lock stalls the controller.
- Receive buffers as large as Linux allows: a plan for 14 joints overflows the usual 200 kB.
- Announcements every 0.25 s, not 3 s, which is how late a restarted node is found.
- Heartbeats every 0.1 s, not 3 s, which is how long a lost sample holds up the later ones.
- Services in packets that IP need not split. At 5 % loss only one datagram of 64 kB in ten arrives.
"""

import os
import re
from ctypes import CDLL
from pathlib import Path

_VARIABLES = {2: "FASTRTPS_DEFAULT_PROFILES_FILE", 3: "FASTDDS_DEFAULT_PROFILES_FILE"}


def use_profile() -> None:
    """Call it before the process makes its first node. A user's own choices are left in force."""
    os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    if not any(map(os.environ.get, _VARIABLES.values())):
        version = _version()
        os.environ[_VARIABLES[version]] = str(Path(__file__).with_name(f"fast_dds_{version}.xml"))


def remove_own_segment() -> None:
    """Before ending abruptly: on loopback ROS gives DDS shared memory anyway, which would stay."""
    for descriptor in Path("/proc/self/fd").iterdir():
        lock = os.path.realpath(descriptor)
        if re.fullmatch(r"/dev/shm/fast(dds|rtps)_[0-9a-f]{16}_el", lock):
            for file in (lock, lock.removesuffix("_el")):
                Path(file).unlink(missing_ok=True)


def _version() -> int:
    """Version 3 renamed the library, and refuses the profiles of version 2."""
    try:
        CDLL("libfastrtps.so.2.14")
    except OSError:
        return 3
    return 2
