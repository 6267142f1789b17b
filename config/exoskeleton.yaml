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
      learned_torque_limit: [8.0, 8.0, 4.0, 4.0]
      assistance: 1.0
      # Set these three for each wearer.
      lowest_position: [-0.3, -0.5, -0.8, 0.1]
      highest_position: [1.5, 1.8, 1.0, 2.2]
      max_speed: 3.0
    learner:
      # Whatever surprises the model here is the wearer, and is never learned as a new load.
      new_payload_after: 1000000.0
      new_plant_after: 1000000.0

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
