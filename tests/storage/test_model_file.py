import json
import resource
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from gp_control import LoGGP, Robot
from gp_control.errors import FileError, InputError
from gp_control.storage.model_file import decode, encode, fingerprint, read_model, write_model

ARRAYS = {"inputs": np.arange(6.0).reshape(3, 2), "kernel/name": np.array("rbf")}


def pendulum(mass=2.0, joint="hinge", armature=0.0, comment=""):
    description = f"""<robot name="pendulum">{comment}<link name="base"/>
      <link name="rod"><inertial><origin xyz="0.5 0 0"/><mass value="{mass}"/>
        <inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial></link>
      <joint name="{joint}" type="revolute"><parent link="base"/><child link="rod"/>
        <axis xyz="0 1 0"/><limit lower="-3" upper="3" effort="50" velocity="5"/></joint></robot>"""
    return Robot(description, armature=armature)


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, strict=True)


def write_by_hand(path, header, **arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", json.dumps(header | {"arrays": list(arrays)}))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


@contextmanager
def largest_file(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.dictionaries(
        st.text("abc._/", min_size=1, max_size=6),
        hnp.arrays(
            st.sampled_from(["f8", ">f8", "i8", "u1", "?", "U3"]),
            hnp.array_shapes(min_dims=0, min_side=0),
        ),
        max_size=4,
    )
)
def test_arrays_come_back_unchanged(arrays):
    assert_same(decode(encode(arrays), "x"), arrays)


def test_numpy_alone_opens_a_model(tmp_path):
    write_model(tmp_path / "model", ARRAYS)
    with np.load(tmp_path / "model") as archive:
        assert json.loads(archive["header.json"])["version"] == 1
        assert_same({name: archive[name] for name in ARRAYS}, ARRAYS)


def test_every_truncation_is_refused():
    data = encode(ARRAYS)
    for length in range(len(data)):
        with pytest.raises(FileError, match="truncated"):
            decode(data[:length], "x")


@pytest.mark.parametrize("bits", [0x01, 0x08, 0x0C, 0x0E, 0xFF])
def test_a_damaged_byte_is_refused_or_harmless(bits):
    data = encode(ARRAYS)
    for index in range(len(data)):
        damaged = bytearray(data)
        damaged[index] ^= bits
        try:
            arrays = decode(bytes(damaged), "x")
        except FileError:
            continue
        assert_same(arrays, ARRAYS)


def test_pickles_are_neither_written_nor_read(tmp_path):
    with pytest.raises(InputError, match="only numbers and text"):
        write_model(tmp_path / "model", {"a": np.array([{}])})
    assert list(tmp_path.iterdir()) == []
    header = {"format": "gp_control.model", "version": 1}
    write_by_hand(tmp_path / "model", header, a=np.array([{}]))
    with pytest.raises(FileError, match="allow_pickle"):
        read_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda p: write_by_hand(p, {"format": "gp_control.model", "version": 2}), "version 2"),
        (lambda p: write_by_hand(p, {"format": "other", "version": 1}), "not a gp_control"),
        (lambda p: p.write_bytes(encode(ARRAYS)[:-1]), "truncated"),
        (lambda p: p.write_text("<robot/>"), "not a gp_control"),
    ],
)
def test_a_refused_file_is_not_overwritten(tmp_path, make, cause):
    path = tmp_path / "model"
    make(path)
    before = path.read_bytes()
    with pytest.raises(FileError, match=cause):
        read_model(path)
    with pytest.raises(FileError, match=f"{cause}.*not overwritten"):
        write_model(path, ARRAYS)
    assert path.read_bytes() == before


def test_missing_places_are_named(tmp_path):
    with pytest.raises(FileError, match=r"nowhere.*No such file"):
        read_model(tmp_path / "nowhere")
    with pytest.raises(FileError, match=r"nowhere.*No such file"):
        write_model(tmp_path / "nowhere" / "model", ARRAYS)


def test_a_failed_save_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "model"
    write_model(path, ARRAYS)
    with pytest.raises(FileError, match="Cannot save"), largest_file(10_000):
        write_model(path, {"inputs": np.ones(10_000)})
    assert_same(read_model(path), ARRAYS)
    assert list(tmp_path.iterdir()) == [path]


def test_saving_again_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "model", tmp_path / "latest"
    path.touch(mode=0o600)
    link.symlink_to(path)
    write_model(link, ARRAYS)
    assert_same(read_model(path), ARRAYS)
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_fingerprint_is_the_documented_one():
    q, _, a = np.sin(np.arange(1, 10)).reshape(3, 3).T
    torque = (0.1 + 2.0 * 0.5**2) * a - 2.0 * 9.81 * 0.5 * np.cos(q)
    np.testing.assert_allclose(fingerprint(pendulum())[:, 0], torque)


def test_a_rewritten_urdf_is_the_same_robot(tmp_path):
    write_model(tmp_path / "model", ARRAYS, pendulum())
    rewritten = pendulum(mass="2.000000001", comment="<!-- tidied -->")
    assert_same(read_model(tmp_path / "model", rewritten), ARRAYS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"joint": "knee"}, "hinge.*knee"), ({"mass": 2.01}, "masses"), ({"armature": 0.1}, "rotor")],
)
def test_another_robot_neither_loads_nor_overwrites(tmp_path, change, cause):
    path = tmp_path / "model"
    write_model(path, ARRAYS, pendulum())
    with pytest.raises(FileError, match=cause):
        read_model(path, pendulum(**change))
    with pytest.raises(FileError, match=cause):
        write_model(path, {}, pendulum(**change))
    assert_same(read_model(path), ARRAYS)


def test_a_model_of_no_robot_does_not_load_on_one(tmp_path):
    write_model(tmp_path / "model", ARRAYS)
    with pytest.raises(FileError, match="without a robot"):
        read_model(tmp_path / "model", pendulum())


def test_a_file_of_version_1_predicts_as_when_it_was_saved():
    """Users have files like this one. If it fails, mend the reader and leave the file alone."""
    arrays = read_model(Path(__file__).with_name("version_1.gpm"), pendulum())
    model = LoGGP.from_state(arrays)
    mean, variance = model.predict(arrays["example.inputs"], arrays["example.features"])
    assert len(model) == 30 and len(model.leaves) > 1
    np.testing.assert_allclose(mean, arrays["example.mean"], atol=1e-9)
    np.testing.assert_allclose(variance, arrays["example.variance"], atol=1e-9)
