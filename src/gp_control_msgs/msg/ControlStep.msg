# One step of the control law, as a recording holds it. Each array has one value for each joint.

std_msgs/Header header        # The joint state's stamp.
float64[] reference_position  # NaN while the robot is only supported or shadowed.
float64[] reference_velocity

# These add up to the torque, N m.
float64[] nominal
float64[] feedback            # With what a limit has changed.
float64[] learned
