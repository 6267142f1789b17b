"""The nodes as colcon builds them."""

from pathlib import Path
from runpy import run_path

from setuptools import setup

EXECUTABLES = run_path(str(Path(__file__).parent / "gp_control_ros" / "graph.py"))["EXECUTABLES"]

setup(
    name="gp_control_ros",
    version="0.1.0",
    packages=["gp_control_ros"],
    package_data={"gp_control_ros": ["*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/gp_control_ros"]),
        ("share/gp_control_ros", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "console_scripts": [f"{name} = gp_control_ros.process:main" for name in EXECUTABLES]
    },
)
