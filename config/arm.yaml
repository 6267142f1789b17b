# The loaded arm. Every node reads this file; docs/parameters.md lists all names.
/**:
  ros__parameters:
    robot:
      urdf: ../urdf/arm.urdf
      joints: [joint1, joint2, joint3, joint4, joint5, joint6, joint7]
      armature: [0.3, 0.3, 0.25, 0.25, 0.1, 0.1, 0.1]
      hand: hand
    control:
      rate: 1000.0
      bandwidth: 25.0

    # Only the simulator reads what follows.
    plant:
      armature: [0.3, 0.3, 0.25, 0.25, 0.1, 0.1, 0.1]
      mass_error: 0.1
      payload: 1.5
      coulomb_friction: [0.8, 0.8, 0.6, 0.6, 0.4, 0.3, 0.3]
      viscous_friction: [0.8, 0.8, 0.6, 0.6, 0.3, 0.2, 0.2]
      cable_torque: 0.3
    reference:
      shape: sines
      centre: [0.0, -0.3, 0.0, -2.0, 0.0, 1.9, 0.8]
      amplitude: 0.4
