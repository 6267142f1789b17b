"""Make the installed ROS wheels fit to build messages against, and print their prefix.

Their CMake files name the Python and NumPy headers of the machine that built them.
"""

import re
import sysconfig
from importlib.metadata import files

import numpy

HEADERS = {
    r'/opt/python/[^;"]*/numpy/_?core/include': numpy.get_include(),
    r'/opt/python/[^;"]*/include/python3[.\d]*': sysconfig.get_path("include"),
}

marker = next(file for file in files("ros-std-msgs") if file.match("share/std_msgs/package.xml"))
prefix = marker.locate().resolve().parents[2]
for export in prefix.glob("share/*/cmake/*generator_pyExport.cmake"):
    text = export.read_text()
    for theirs, ours in HEADERS.items():
        text = re.sub(theirs, ours, text)
    export.unlink()  # It may be a hard link into an installer's cache.
    export.write_text(text)
print(prefix)
