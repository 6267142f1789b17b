"""Read a robot description into a Pinocchio model."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin

from gp_control.errors import FileError, InputError, UnknownNameError

MAX_BYTES = 20_000_000
MAX_JOINTS = 1000
MAX_DEPTH = 64
DEGREES = (15.0, 360.0)  # A joint limit of this size is no angle in radians. Larger ones mean none.
_LINK = "<link>"
_GRIPPER_WORDS = ("finger", "gripper", "jaw", "knuckle")
_CONTROLLABLE = ("revolute", "continuous", "prismatic")


def read_description(path: str | Path, arguments: Mapping[str, str] | None = None) -> str:
    """Return the XML text of a URDF file, or of what a `.xacro` file makes of `arguments`."""
    path = Path(path)
    if not path.is_file():
        beside = sorted(p.name for p in path.parent.glob("*") if p.suffix in (".urdf", ".xacro"))
        hint = f" That folder has: {', '.join(beside)}." if beside else ""
        raise FileError(f"The URDF file {path} does not exist.{hint}")
    if path.stat().st_size > MAX_BYTES:
        raise FileError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a URDF.")
    if path.suffix.lower() == ".xacro":
        import xacro

        try:
            return xacro.process_file(str(path), mappings=dict(arguments or {})).toxml()
        except Exception as error:  # xacro passes on whatever the file's expressions raise.
            raise FileError(f"xacro cannot expand {path}: {error}") from None
    try:
        return ElementTree.tostring(_elements(path.read_bytes(), str(path)), encoding="unicode")
    except OSError as error:
        raise FileError(f"{path} is no readable URDF: {error}.") from None


def build_model(
    description: str, joints: Sequence[str] | None, origin: str
) -> tuple[pin.Model, tuple[str, ...]]:
    """Return the model with all but `joints` locked at zero, and the joints' names.

    Without `joints`, all movable joints are taken but mimics and grippers. `origin` names the
    description in errors.
    """
    root = _elements(description, origin)
    model = _parse(description, origin)
    elements = {joint.get("name"): joint for joint in root.findall("joint")}
    choices = [
        name
        for name in model.names[1:]
        if elements[name].get("type") in _CONTROLLABLE and elements[name].find("mimic") is None
    ]
    if not choices:
        raise FileError(f"{origin} has no revolute, continuous or prismatic joint.")
    if isinstance(joints, str):
        raise InputError(f"joints must be a list of names, such as [{joints!r}].")
    if joints is None or len(joints) == 0:
        leaders = {mimic.get("joint") for mimic in root.findall("joint/mimic")}
        joints = [name for name in choices if not _grips(model, name, choices, leaders)] or choices
    names = tuple(joints)
    for name in names:
        if name not in choices:
            raise UnknownNameError("joint", name, choices)
        if names.count(name) > 1:
            raise InputError(
                f"Joint {name!r} is listed twice. Valid choices: {', '.join(choices)}."
            )
    _check_radians(root, names, origin)
    locked = [model.getJointId(name) for name in model.names[1:] if name not in names]
    model = _lock(model, locked)
    for name, inertia in zip(model.names[1:], model.inertias[1:], strict=True):
        if inertia.mass < 0 or not np.isfinite(inertia.toDynamicParameters()).all():
            raise FileError(f"{origin}: the link after joint {name!r} has an impossible inertia.")
    return model, names


def chains(model: pin.Model) -> list[list[str]]:
    """The joints from the root to each tip."""
    tips = [joint for joint in range(1, model.njoints) if len(model.subtrees[joint]) == 1]
    return [[model.names[joint] for joint in list(model.supports[tip])[1:]] for tip in tips]


def _elements(xml: str | bytes, origin: str) -> ElementTree.Element:
    """Parse XML that is small enough for urdfdom, whose recursion has no limit of its own."""
    try:
        root = ElementTree.fromstring(xml)
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # The last two: encodings.
        raise FileError(f"{origin} is no readable URDF: {error}.") from None
    if root.find("/".join("*" * MAX_DEPTH)) is not None:
        raise FileError(f"{origin} is nested over {MAX_DEPTH} levels deep, the limit for a URDF.")
    if len(root.findall("joint")) > MAX_JOINTS:
        raise FileError(f"{origin} has over {MAX_JOINTS:,} joints, the limit for a URDF.")
    return root


def _check_radians(root: ElementTree.Element, names: Sequence[str], origin: str) -> None:
    """Refuse degrees in the limits of the joints `names`, and in the frames that lead to them."""
    joints = root.findall("joint")
    above = {link.get("link"): joint for joint in joints for link in joint.findall("child")}
    pending = [joint for joint in joints if joint.get("name") in names]
    while pending:
        joint = pending.pop()
        angles = [
            text for frame in joint.findall("origin[1]") for text in frame.get("rpy", "").split()
        ]
        if joint.get("type") == "revolute" and joint.get("name") in names:
            angles += [
                e.get(end, "0") for e in joint.findall("limit[1]") for end in ("lower", "upper")
            ]
        for angle in (text for text in angles if DEGREES[0] <= abs(float(text)) <= DEGREES[1]):
            raise FileError(
                f"{origin}: joint {joint.get('name')!r} has the angle {angle}, which looks like "
                'degrees. Use radians, and type="continuous" for a joint without end stops.'
            )
        links = (link.get("link") for link in joint.findall("parent"))
        pending += [above.pop(link) for link in links if link in above]


def _grips(model: pin.Model, name: str, choices: list[str], leaders: set[str | None]) -> bool:
    """Whether a joint and all beyond it are named as fingers, or are mimicked on another branch."""
    beyond = {model.names[joint] for joint in model.subtrees[model.getJointId(name)]}
    parent = model.parents[model.getJointId(name)]
    paired = name in leaders and len(model.children[parent]) > 1
    return all(
        (paired and joint == name) or any(word in joint.lower() for word in _GRIPPER_WORDS)
        for joint in beyond.intersection(choices)
    )


def _lock(model: pin.Model, joints: list[int]) -> pin.Model:
    """Pinocchio's reduction fails where a link and a joint share a name, so mark the links."""
    for frame in model.frames:
        if frame.type == pin.FrameType.BODY:
            frame.name = _LINK + frame.name
    reduced = pin.buildReducedModel(model, joints, pin.neutral(model))
    for frame in reduced.frames:
        frame.name = frame.name.removeprefix(_LINK)
    return reduced


def _parse(description: str, origin: str) -> pin.Model:
    """Build the model. urdfdom reports faults on stderr, even those that it then skips over."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            model = pin.buildModelFromXML(description)
        except (ValueError, RuntimeError):
            model = None
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        faults = [line.removeprefix("Error:").strip() for line in log if line.startswith("Error:")]
    # A skipped <inertial> leaves a massless link, whereas a skipped colour or mesh is harmless.
    if model is None or any("inertial" in fault.lower() for fault in faults):
        raise FileError(f"{origin} is no valid URDF: {'; '.join(faults) or 'it has no robot'}.")
    return model
