# A robot behind ros2_control, with the controllers of controllers/effort.yaml. Copy it, and fill in
# what is commented out. docs/your-robot.md walks through it.
/**:
  ros__parameters:
    robot:
      # joints: [joint1, joint2]  # in the order of the effort controller's
      # armature: [0.2, 0.1]      # rotor inertia times the gear ratio squared, kg·m²
    driver:
      # gravity: commanded        # or added_by_robot
      states_topic: joint_states
      commands_topic: effort_controller/commands
    control:
      rate: 1000.0                # the controller manager's update_rate
      bandwidth: 15.0
      max_error: 0.2
      max_speed: 3.0
