"""A certificate as rviz draws it: the tube ahead of the hand."""

import numpy as np
from geometry_msgs.msg import Point, Vector3
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from gp_control.arrays import Array
from gp_control.control.signals import Certificate

SPHERES = 26
VALID = {"r": 0.1, "g": 0.7, "b": 0.3}
WITHDRAWN = {"r": 0.9, "g": 0.15, "b": 0.1}
PATH_WIDTH, TEXT_HEIGHT = 0.003, 0.035  # m


def tube_markers(certificate: Certificate, frame: str, magnification: float) -> MarkerArray:
    """The hand's path, a row of spheres around it and a caption: green if valid, else red.

    They last as long as the certificate, so a dead monitor leaves no tube on the screen.
    """
    colour = VALID if certificate.valid else WITHDRAWN
    lifetime = Duration(seconds=max(certificate.expiry - certificate.issued, 1.0)).to_msg()
    markers = [Marker(header=Header(frame_id=frame), action=Marker.DELETEALL)]

    def add(name: str, kind: int, size: float, centre: Array, opacity: float = 1.0) -> Marker:
        marker = Marker(
            header=Header(frame_id=frame),
            ns=name,
            id=len(markers),
            type=kind,
            scale=Vector3(x=size, y=size, z=size),
            color=ColorRGBA(**colour, a=opacity),
            lifetime=lifetime,
        )
        marker.pose.position = _point(centre)
        markers.append(marker)
        return marker

    rows = np.unique(np.linspace(0, len(certificate.times) - 1, SPHERES).round().astype(int))
    path, radii = certificate.hand_position[rows], certificate.hand_radius[rows]
    if not np.isfinite(path).all():
        path = np.zeros((1, 3))
    if len(path) > 1:
        add("path", Marker.LINE_STRIP, PATH_WIDTH, np.zeros(3)).points = [_point(p) for p in path]
    if np.isfinite(radii).all():
        for centre, radius in zip(path, radii.tolist(), strict=True):
            add("tube", Marker.SPHERE, 2 * magnification * radius, centre, opacity=0.35)
    caption = add("caption", Marker.TEXT_VIEW_FACING, TEXT_HEIGHT, path[0] + [0.0, 0.0, 0.15])
    caption.text = (
        f"within {certificate.hand_radius.max() * 1e3:.2f} mm"
        if certificate.valid
        else f"no certificate: {certificate.reason}"
    ) + f"\n(tube drawn {magnification:g} times as wide)"
    return MarkerArray(markers=markers)


def _point(position: Array) -> Point:
    x, y, z = position.tolist()
    return Point(x=x, y=y, z=z)
