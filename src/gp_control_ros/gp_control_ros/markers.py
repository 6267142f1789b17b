"""A certificate as rviz draws it: the tube ahead of the hand."""

from textwrap import fill

import numpy as np
from geometry_msgs.msg import Point, Vector3
from numpy.typing import ArrayLike
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.control.signals import Certificate

Colour = tuple[float, float, float]

VALID, WITHDRAWN = (0.0, 0.6, 0.2), (0.85, 0.1, 0.1)
SPHERES = 60
WITHDRAWN_WIDTH = 0.04  # m. It stands for no radius.
LINE_WIDTH, TEXT_HEIGHT = 0.005, 0.042  # m


class Drawing:
    """Markers in one frame, which rviz removes after `lifetime` seconds."""

    def __init__(self, frame: str, lifetime: float) -> None:
        self._header, self._lifetime = Header(frame_id=frame), Duration(seconds=lifetime).to_msg()
        self.message = MarkerArray()

    def clear(self) -> None:
        """Remove what earlier messages drew."""
        self.message.markers.append(Marker(header=self._header, action=Marker.DELETEALL))

    def shape(
        self, name: str, kind: int, centre: Array, size: ArrayLike, rgba: tuple[float, ...]
    ) -> Marker:
        """Add a marker of one `size`, or one for each axis."""
        x, y, z = np.broadcast_to(size, 3).tolist()
        marker = Marker(
            header=self._header,
            ns=name,
            id=len(self.message.markers),
            type=kind,
            scale=Vector3(x=x, y=y, z=z),
            color=ColorRGBA(r=rgba[0], g=rgba[1], b=rgba[2], a=rgba[3]),
            lifetime=self._lifetime,
        )
        marker.pose.position = _point(centre)
        self.message.markers.append(marker)
        return marker

    def line(self, name: str, points: Array, colour: Colour, width: float = LINE_WIDTH) -> None:
        """Add a line through `points` (count, 3), unless there are fewer than two."""
        if len(points) > 1:
            strip = self.shape(name, Marker.LINE_STRIP, np.zeros(3), width, (*colour, 1.0))
            strip.points = [_point(point) for point in points]

    def text(self, name: str, text: str, centre: Array, colour: Colour) -> None:
        """Add a text that faces the camera."""
        size = [0.3 * TEXT_HEIGHT, TEXT_HEIGHT, TEXT_HEIGHT]  # x is the width of a space in rviz2.
        self.shape(name, Marker.TEXT_VIEW_FACING, centre, size, (*colour, 1.0)).text = text


def caption_position(robot: Robot) -> Array:
    """A point above where the robot mostly moves."""
    hands = robot.hand_position(robot.sample_positions(200))
    shoulder = robot.model.jointPlacements[1].translation[2]
    height = max(np.quantile(hands[:, 2], 0.9), shoulder + 4.5 * TEXT_HEIGHT)
    return np.array([*np.median(hands[:, :2], axis=0), height])


def tube_markers(
    certificate: Certificate, frame: str, magnification: float, caption_at: Array
) -> MarkerArray:
    """Spheres along the hand's way ahead, and a caption: green if valid, else red.

    They last as long as the certificate, so a dead monitor leaves no tube on the screen.
    """
    drawing = Drawing(frame, max(certificate.expiry - certificate.issued, 1.0))
    drawing.clear()
    if certificate.valid:
        colour, widths = VALID, 2 * magnification * certificate.hand_radius
        caption = (
            f"Certified for the next {certificate.expiry - certificate.issued:.1f} s:\n"
            f"hand within {certificate.hand_radius.max() * 1e3:.1f} mm of the reference\n"
            f"(tube drawn {magnification:g} times as wide)"
        )
    else:
        colour, widths = WITHDRAWN, np.full(len(certificate.times), WITHDRAWN_WIDTH)
        caption = fill(f"No certificate. {certificate.reason}", 40, max_lines=3, placeholder=" ...")
    if np.isfinite(certificate.hand_position).all():
        for row in _spaced(certificate.hand_position, widths):
            centre = certificate.hand_position[row]
            drawing.shape("tube", Marker.SPHERE, centre, widths[row], (*colour, 0.15))
    drawing.text("caption", caption, caption_at, colour)
    return drawing.message


def _spaced(centres: Array, widths: Array) -> list[int]:
    """Rows whose spheres differ visibly. Piled up where the hand is slow, they would be opaque."""
    rows = [0]
    for row in np.linspace(0, len(widths) - 1, SPHERES).round().astype(int).tolist():
        last = rows[-1]
        change = np.linalg.norm(centres[row] - centres[last]) + abs(widths[row] - widths[last]) / 2
        if change > 0.1 * widths[last] or last < row == len(widths) - 1:
            rows.append(row)
    return rows


def _point(position: Array) -> Point:
    x, y, z = position.tolist()
    return Point(x=x, y=y, z=z)
