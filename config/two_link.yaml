# A two-joint arm with a payload. Every node reads this file; docs/parameters.md lists all names.
/**:
  ros__parameters:
    robot:
      urdf: ../urdf/two_link.urdf
      joints: [shoulder, elbow]
      armature: [0.2, 0.1]
      hand: hand
    control:
      rate: 1000.0
      bandwidth: 25.0

    # Only the simulator reads what follows.
    plant:
      armature: [0.2, 0.1]
      mass_error: 0.1
      payload: 0.5
      coulomb_friction: [0.6, 0.4]
      viscous_friction: [0.5, 0.3]
      cable_torque: 0.2
    reference:
      shape: sines
      centre: [0.6, 0.9]
      amplitude: 0.4
