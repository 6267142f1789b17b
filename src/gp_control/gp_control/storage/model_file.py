"""The model file: an uncompressed ZIP archive of `header.json` and one `.npy` for each array.

Files of every earlier version must stay readable. docs/model-files.md specifies the format.
"""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from shutil import copymode
from typing import IO, Any, Protocol
from uuid import uuid4
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib.format import read_array, read_array_header_1_0, read_magic, write_array
from numpy.typing import ArrayLike, NDArray

from gp_control.arrays import Array
from gp_control.errors import FileError, InputError

FORMAT = "gp_control.model"
VERSION = 1
HEADER = "header.json"
NPY_PREFIX = 10  # bytes before the line of text that describes a `.npy` array

Arrays = dict[str, NDArray[Any]]
Identity = dict[str, Any]
"""A robot as a header has it: `joints` and `fingerprint`."""


class NominalModel(Protocol):
    """The part of a `Robot` that identifies it."""

    joints: tuple[str, ...]

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array: ...


Owner = NominalModel | Identity | None


def write_model(path: str | Path, arrays: Mapping[str, ArrayLike], robot: Owner = None) -> None:
    """Save arrays, so that a crash at any moment leaves the old file or the new one.

    Only a model file that this release can read, and not one of another robot, is replaced.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid4().hex}.partial")
    try:
        _check_replaceable(target, robot)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    copymode(target, draft)
                _write(file, arrays, robot)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        directory = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
    except OSError as error:
        raise FileError(f"Cannot save {path}: {error.strerror}.") from error


def read_model(path: str | Path, robot: NominalModel | None = None) -> Arrays:
    """Load the arrays of a model file. With `robot`, the file must have been saved for it."""
    try:
        with Path(path).open("rb") as file:
            return _read(file, str(path), robot)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error


def encode(arrays: Mapping[str, ArrayLike], robot: Owner = None) -> bytes:
    """The bytes of a model file that holds `arrays`."""
    buffer = BytesIO()
    _write(buffer, arrays, robot)
    return buffer.getvalue()


def decode(data: bytes, origin: str, robot: NominalModel | None = None) -> Arrays:
    """Undo `encode`. `origin` names the data in errors."""
    return _read(BytesIO(data), origin, robot)


def encode_leaf(arrays: Arrays) -> bytes:
    """A leaf's arrays as one `.npy` record, in a zlib stream for its checksum."""
    fields = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    write_array(buffer := BytesIO(), np.array(tuple(arrays.values()), fields), allow_pickle=False)
    return zlib.compress(buffer.getbuffer(), level=0)


def decode_leaf(data: bytes) -> Arrays:
    """Undo `encode_leaf`."""
    try:
        raw = zlib.decompress(data)
        start = raw.index(b"\n", NPY_PREFIX) + 1
        record = np.frombuffer(raw, _record_type(raw[:start]), offset=start).reshape(())
    except (zlib.error, ValueError) as error:
        raise FileError(f"A stored leaf is corrupt ({error}).") from error
    return {name: record[name] for name in record.dtype.names or ()}


@lru_cache
def _record_type(header: bytes) -> np.dtype:
    """Parsing a header takes longer than reading its leaf, and full leaves all have the same."""
    read_magic(file := BytesIO(header))
    return read_array_header_1_0(file)[2]


def identity(source: bytes | Path, origin: str) -> Identity | None:
    """The robot that encoded data, or a file, was saved for."""
    file = BytesIO(source) if isinstance(source, bytes) else source
    with _opened(file, origin) as (_, header):
        return header.get("robot")


def fingerprint(robot: NominalModel) -> Array:
    """Nominal torques (3, joints) in three fixed states. Part of the format: never change it.

    A learned model is a residual of these dynamics, so it fits any robot that shares them,
    however the URDF is laid out. Unlike a hash, they can be compared up to rounding.
    """
    states = np.sin(np.arange(1, 9 * len(robot.joints) + 1)).reshape(3, 3, -1)
    return np.array([robot.inverse_dynamics(q, v, a) for q, v, a in states])


def _identify(robot: NominalModel | Identity) -> Identity:
    if isinstance(robot, dict):
        return robot
    return {"joints": list(robot.joints), "fingerprint": fingerprint(robot).tolist()}


def _write(file: IO[bytes], arrays: Mapping[str, ArrayLike], robot: Owner) -> None:
    header: dict[str, Any] = {"format": FORMAT, "version": VERSION, "arrays": list(arrays)}
    if robot is not None:
        header["robot"] = _identify(robot)
    with ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(HEADER), json.dumps(header))
        for name, value in arrays.items():
            array = np.asarray(value)
            if array.dtype.hasobject:
                raise InputError(f"Cannot save {name!r}: only numbers and text can be stored.")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, array, allow_pickle=False)


def _read(file: IO[bytes], origin: str, robot: NominalModel | None) -> Arrays:
    with _opened(file, origin) as (archive, header):
        if robot is not None:
            _check_robot(header, origin, robot)
        # Reading a member whole checks its CRC before NumPy believes the shape in it.
        return {
            name: read_array(BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
            for name in header["arrays"]
        }


@contextmanager
def _opened(file: IO[bytes] | Path, origin: str) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    """Yield the archive and its checked header, and report damage met while it is open."""
    try:
        with ZipFile(file) as archive:
            if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
                raise BadZipFile("it has compressed members")
            header = json.loads(archive.read(HEADER))
            if header["format"] != FORMAT:
                raise FileError(f"{origin} is not a gp_control model.")
            if header["version"] > VERSION:
                raise FileError(
                    f"{origin} has format version {header['version']}, and this release reads "
                    f"up to version {VERSION}. Upgrade gp_control."
                )
            yield archive, header
    except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise FileError(
            f"{origin} is truncated, corrupt or not a gp_control model ({error})."
        ) from error


def _check_robot(header: dict[str, Any], origin: str, robot: NominalModel | Identity) -> None:
    if "robot" not in header:
        raise FileError(f"{origin} was saved without a robot, so it cannot be loaded on one.")
    joints, ours = header["robot"]["joints"], _identify(robot)
    if joints != ours["joints"]:
        raise FileError(
            f"{origin} was learned on another robot: its joints are {', '.join(joints)}, "
            f"and this robot's are {', '.join(ours['joints'])}."
        )
    if not np.allclose(header["robot"]["fingerprint"], ours["fingerprint"], rtol=1e-6, atol=1e-9):
        raise FileError(
            f"{origin} was learned on another robot: the joints have the same names, but the "
            "geometry, masses or rotor inertias differ. Use the same URDF and armature."
        )


def _check_replaceable(path: Path, robot: Owner) -> None:
    if not path.exists() or (path.is_file() and path.stat().st_size == 0):
        return
    try:
        with path.open("rb") as file, _opened(file, str(path)) as (_, header):
            if robot is not None and "robot" in header:
                _check_robot(header, str(path), robot)
    except FileError as error:
        raise FileError(f"{error} It was not overwritten: move it, or save elsewhere.") from error
