# With probability at least 1 - delta, and under the assumptions, each joint stays within
# position_radius of reference_position at all the times, and by interpolation between them.
# Times are seconds on the clock of the joint states.

std_msgs/Header header  # The time of issue, and the URDF's root frame.

# A certificate that is not valid promises nothing, and withdraws all earlier ones.
bool valid
string reason           # Why it is not valid, or empty.

string[] joint_names
float64[] widest_radius # rad or m: each joint's largest radius from issued to expiry
float64 issued          # The last control step that it knows of.
float64 expiry          # It says nothing of later times.
float64 delta           # The probability that this one certificate fails.
string[] assumptions

int64 reference_id      # The trajectory and gains that it was made for: see Reference.
int64 model_id          # The learned model that it was made for.

float64[] times           # From issued to expiry.
Array reference_position  # (times, joints), rad or m
Array position_radius     # (times, joints), rad or m; infinite where nothing is known
Array hand_position       # (times, 3), m: where the reference takes the hand
float64[] hand_radius     # m, at each time
