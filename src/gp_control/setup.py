"""The library as colcon builds it. pip reads the repository's pyproject.toml instead."""

from setuptools import find_packages, setup

setup(
    name="gp_control",
    version="0.1.0",
    packages=find_packages(),
    package_data={"gp_control": ["data/**/*", "report/*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/gp_control"]),
        ("share/gp_control", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={"console_scripts": ["gp-control = gp_control.cli:main"]},
)
