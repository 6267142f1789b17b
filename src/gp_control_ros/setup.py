"""The nodes as colcon builds them."""

from setuptools import setup

EXECUTABLES = ["bound_monitor", "check", "controller", "data_manager", "gp_learner", "simulator"]

setup(
    name="gp_control_ros",
    version="0.1.0",
    packages=["gp_control_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/gp_control_ros"]),
        ("share/gp_control_ros", ["package.xml"]),
    ],
    entry_points={
        "console_scripts": [f"{name} = gp_control_ros.process:main" for name in EXECUTABLES]
    },
)
