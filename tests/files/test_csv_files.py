"""Trajectories and logs give the same numbers however they were saved, or say what is wrong."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gp_control.control.robot import Robot
from gp_control.errors import FileError
from gp_control.files import table
from gp_control.files.joint_log import read_log
from gp_control.files.trajectory_csv import read_trajectory

TIMES = np.arange(200) / 100
PHASES = TIMES[:, None] * [2.0, 3.0]
MOTION = {
    "position": 0.5 * np.sin(PHASES),
    "velocity": 0.5 * np.cos(PHASES) * [2.0, 3.0],
    "acceleration": -0.5 * np.sin(PHASES) * [4.0, 9.0],
    "effort": 2 + np.sin(PHASES),
}


def columns(robot, times=TIMES, **changes):
    named = {"time": times}
    for quantity, values in (MOTION | changes).items():
        if values is not None:
            named |= {f"{joint}/{quantity}": values[:, j] for j, joint in enumerate(robot.joints)}
    return named


def text(named, delimiter=","):
    cells = [[name, *map(str, np.asarray(values).tolist())] for name, values in named.items()]
    return "".join(delimiter.join(row) + "\n" for row in zip(*cells, strict=True))


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "file.csv"
        path.write_bytes((content if isinstance(content, str) else text(content)).encode())
        return path

    return write


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from(["", "Time, pose; and more\n\n", 'Run "3\n']),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n \n"]),
    minus=st.sampled_from(["-", "−"]),
    case=st.sampled_from([str.lower, str.upper, lambda name: f' "{name}"']),
    order=st.permutations(range(10)),
)
def test_every_way_of_saving_gives_the_same(
    two_link, save, mark, title, style, newline, minus, case, order
):
    named = list((columns(two_link) | {"note": ["fine"] * len(TIMES)}).items())
    body = text({case(named[i][0]): named[i][1] for i in order}, style[0]).replace(".", style[1])
    path = save(mark + (title + body.replace("-", minus) + 9 * style[0]).replace("\n", newline))
    trajectory, log = read_trajectory(path, two_link), read_log(path, two_link)
    assert np.array_equal(trajectory.states, np.stack(list(MOTION.values())[:3], axis=1))
    assert np.array_equal(log.efforts, MOTION["effort"])
    assert np.allclose([trajectory.times, log.times], TIMES)


def test_units_in_the_header_are_converted(two_link, save):
    named = {"time (ns)": (TIMES * 1e9).round().astype(int) + 1_700_000_000 * 10**9}
    for j, joint in enumerate(two_link.joints):
        named[f"{joint}/position [deg]"] = np.degrees(MOTION["position"][:, j])
        named[f"{joint}/velocity [deg/s]"] = np.degrees(MOTION["velocity"][:, j])
    trajectory = read_trajectory(save(named), two_link)
    assert np.allclose(trajectory.times, TIMES, atol=1e-6)
    assert np.allclose(trajectory.states[:, 0], MOTION["position"])
    assert np.allclose(trajectory.states[:, 1], MOTION["velocity"])


@pytest.mark.parametrize("read", [read_trajectory, read_log])
@pytest.mark.parametrize(
    ("changes", "hint"),
    [
        ({"times": TIMES * 1e9}, r"time \[ns\]"),
        ({"times": TIMES * 1e3, "velocity": None}, r"time \[ms\]"),
        ({"position": np.degrees(MOTION["position"]), "velocity": None}, "degrees"),
        ({"position": MOTION["position"] / 57.3}, "57.* times .* degrees"),
    ],
)
def test_other_units_are_not_misread(two_link, save, read, changes, hint):
    with pytest.raises(FileError, match=hint):
        read(save(columns(two_link, **changes)), two_link)


def test_a_joint_without_end_stops(two_link, save):
    robot = Robot(two_link.description.replace('"revolute"', '"continuous"'))
    turning = 3 + TIMES[:, None] * [1.0, 1.0]
    wrapped = columns(robot, position=(turning + np.pi) % (2 * np.pi) - np.pi, velocity=None)
    assert np.allclose(read_log(save(wrapped), robot).positions, turning)
    with pytest.raises(FileError, match=r"\[deg\]"):
        read_trajectory(save(columns(robot, position=np.degrees(turning))), robot)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "no numbers"),
        ("0,0,0\n1,x,0", "line 3: .*/position is 'x'"),
        ("0,0,0\n\n1,0", "line 4: .*/position needs a number"),
        ("0,0,0\n1,0,inf", "line 3: .*/position needs a number"),
        ("0,0,0\n1,0,0\n1,0,0", "line 4: time must rise"),
        ("0,0,0\n1,0,5,0,5", "line 3, has 5 cells .* semicolons"),
        ('0,0.5,0\n"1,000",0,0', "points and commas"),
    ],
)
def test_a_bad_row_is_named(two_link, save, rows, cause):
    header = "time," + ",".join(f"{joint}/position" for joint in two_link.joints)
    with pytest.raises(FileError, match=cause):
        read_trajectory(save(f"{header}\n{rows}"), two_link)


def test_bad_files_are_refused(two_link, save, tmp_path):
    first = f"{two_link.joints[0]}/velocity"
    lacking = {name: values for name, values in columns(two_link).items() if name != first}
    for content, cause in [
        (lacking, f"lacks the columns {first}"),
        (columns(two_link) | {"TIME": TIMES}, "more than one column time"),
        (columns(two_link, effort=0 * PHASES), "no efforts"),
        (columns(two_link, effort=1e3 * MOTION["effort"]), "must be in N·m"),
        ("a,b\n1,2\n", "no header"),
        ("1" * 2 * table.MAX_LINE, "line of over"),
    ]:
        with pytest.raises(FileError, match=cause):
            read_log(save(content), two_link)
    with save("").open("wb") as huge:
        huge.truncate(table.MAX_BYTES + 1)
    with pytest.raises(FileError, match="larger than 4 GB"):
        read_log(huge.name, two_link)
    with pytest.raises(FileError, match="Cannot read"):
        read_log(tmp_path / "absent.csv", two_link)


def test_plotjuggler_export(two_link, save):
    """Rows of other topics lie between ours, and `__time` is when a message arrived."""

    def sparse(values):
        return [cell for value in values.tolist() for cell in (value, "")]

    ours = columns(two_link, times=TIMES + 1.7e9)
    ours["header/stamp"] = ours.pop("time")
    named = {"__time": 1.7e9 + np.sort(np.random.default_rng(0).uniform(0, 2, 400))}
    named |= {f"/joint_states/{name}": sparse(values) for name, values in ours.items()}
    named["/imu/header/stamp"] = sparse(TIMES)[::-1]
    log = read_log(save(named), two_link)
    assert np.allclose(log.times, TIMES, atol=1e-6) and log.dropped == 0
    assert np.array_equal(log.velocities, MOTION["velocity"])

    named |= {f"/planned/{name}": sparse(2 * values) for name, values in columns(two_link).items()}
    with pytest.raises(FileError, match="/joint_states, /planned"):
        read_log(save(named), two_link)
    assert np.array_equal(read_log(save(named), two_link, "planned").efforts, 2 * MOTION["effort"])


def test_repeated_late_and_broken_rows(two_link, save):
    rows = [*range(50), 49, 49, 51, 50, *range(52, 200)]
    named = {name: values[rows] for name, values in columns(two_link).items()}
    log = read_log(save(text(named) + "2.0,0.1"), two_link)
    assert np.allclose(log.times, TIMES) and np.allclose(log.positions, MOTION["position"])
    assert log.dropped == 3


def test_a_clock_that_starts_again_is_a_gap(two_link, save):
    twice = {name: np.tile(values, 2) for name, values in columns(two_link).items()}
    log = read_log(save(twice), two_link)
    assert np.array_equal(log.positions, np.tile(MOTION["position"], (2, 1)))
    assert np.allclose(np.diff(log.times)[198:201], [0.01, 1.0, 0.01])


@pytest.mark.parametrize("velocity", [None, 0 * PHASES, np.nan * PHASES])
def test_missing_velocities(two_link, save, velocity):
    log = read_log(save(columns(two_link, velocity=velocity)), two_link)
    assert log.velocities is None and np.array_equal(log.efforts, MOTION["effort"])
