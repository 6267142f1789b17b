# The trajectory that the controller follows, and its gains. Either change gives a new id.
# Times are seconds on the clock of the joint states. Joints are in the order of robot.joints.

int64 id
float64[] times
Array states            # (points, 3, joints): position, velocity, acceleration; quintics between
bool periodic

# The controller reaches the trajectory through an offset that fades to zero as a quintic.
float64 blend_start
float64 blend_duration
Array blend_offset      # (3, joints)

float64[] bandwidth     # rad/s, one for each joint
float64 rate            # Hz, of the joint states, as measured where the controller measures
float64 command_delay   # s from a state's stamp until its torque acts, likewise
