# A real Franka FR3 behind franka_ros2, with the controllers of controllers/effort.yaml. Simulated
# ones may not add gravity. docs/your-robot.md walks through it.
/**:
  ros__parameters:
    robot:
      joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
      armature: [0.2, 0.2, 0.2, 0.2, 0.075, 0.075, 0.075]  # Estimates.
    driver:
      gravity: added_by_robot
      effort: total
      states_topic: franka/joint_states  # joint_states has 30 Hz.
      commands_topic: effort_controller/commands
    control:
      rate: 1000.0
      bandwidth: 15.0
      # The robot stops at 1000 N·m/s. A late command and the next may fall into one of its ticks.
      torque_rate_limit: 490.0
      max_error: 0.2
      max_speed: 2.0
