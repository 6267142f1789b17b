"""A URDF gives the same robot however it was saved, or a message with the cause."""

import re

import pytest

from gp_control.control.robot import Robot
from gp_control.errors import FileError

LONG_CHAIN = "".join(
    f'<link name="l{j + 1}"/><joint name="j{j}" type="fixed"><parent link="l{j}"/>'
    f'<child link="l{j + 1}"/></joint>'
    for j in range(20_000)
)
MOUNT = (
    '<link name="wall"/><joint name="mount" type="fixed"><origin rpy="0 90 0"/>'
    '<parent link="{}"/><child link="{}"/></joint></robot>'
)


@pytest.fixture
def read(two_link, tmp_path):
    def read(pattern, replacement, encoding="utf-8"):
        text = re.sub(pattern, replacement, two_link.description)
        (tmp_path / "robot.urdf").write_bytes(text.encode(encoding))
        return Robot.from_urdf(tmp_path / "robot.urdf", armature=two_link.armature)

    return read


@pytest.mark.parametrize(
    "change",
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("\n", "\r\n", "utf-16"),
        (r'\.0"', '"'),
        ("</robot>", MOUNT.format("base", "wall")),  # Nothing that is controlled hangs on it.
        (r'upper="[^"]*"', 'upper="1e16"'),
    ],
)
def test_the_dynamics_stay_the_same(read, two_link, change):
    state = [0.3, -0.5], [1.0, 2.0], [-1.0, 0.5]
    assert read(*change).inverse_dynamics(*state) == pytest.approx(
        two_link.inverse_dynamics(*state)
    )


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        ("</robot>", "<a>" * 9999 + "</a>" * 9999 + "</robot>", "over 64 levels"),
        ("</robot>", LONG_CHAIN + "</robot>", "over 1,000 joints"),
        ("^", '<?xml version="1.0" encoding="ansi"?>', "unknown encoding"),
        ("^", '<?xml version="1.0" encoding="shift_jis"?>', "multi-byte"),
        ('value="5.0"', 'value="5,0"', r"\[5,0\] is not a float"),
        (r'upper="[^"]*"', 'upper="170"', "170, which looks like degrees"),
        ("</robot>", MOUNT.format("wall", "base"), "'mount' has the angle 90"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_cannot_be_read_is_named(read, pattern, replacement, cause):
    with pytest.raises(FileError, match=cause):
        read(pattern, replacement)
