# The exoskeleton and its wearer. Every node reads this file; docs/parameters.md lists all names.
/**:
  ros__parameters:
    robot:
      urdf: ../urdf/exoskeleton.urdf.xacro
      joints: [shoulder_abduction, shoulder_flexion, shoulder_rotation, elbow_flexion]
      armature: [0.1, 0.1, 0.05, 0.05]
      hand: hand
    wearer:
      mass: 70.0
      height: 1.75
    control:
      rate: 1000.0
      bandwidth: 25.0

    # Only the simulator reads what follows.
    plant:
      armature: [0.1, 0.1, 0.05, 0.05]
      limb_error: 0.2
      stiffness: [2.0, 2.0, 1.0, 1.2]
      rest_position: [0.1, 0.0, 0.0, 0.6]
      viscous_friction: [0.4, 0.4, 0.2, 0.25]
    reference:
      shape: ellipse
      centre: [0.35, 0.5, 0.2, 1.3]
      major_axis: [0.0, 0.2, 0.0]
      minor_axis: [0.05, 0.0, 0.1]
