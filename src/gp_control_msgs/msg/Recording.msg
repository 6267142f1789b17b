# What truly happened in a simulation, and what was promised: the file that simulator.record names.

string name
float64 rate                  # Hz
float64 lap                   # s
bool real_time                # If false, the plant waited for every command.
float64 wall_seconds          # How long the run took.
string fault                  # Why the controller stopped tracking, if it did.

# The nominal model.
string robot_description
string[] joint_names
float64[] armature
float64[] effort_limit
string hand

float64[] times               # s, of every tick
Array positions               # (times, joints), without noise
Array reference_positions
float64[] step_seconds        # From each state to its command; NaN where none came.
float64[] missed_ticks        # The times of the ticks whose command took over one period.

Certificate[] certificates    # All, in order.
float64[] arrivals            # When each reached the simulator.
MemoryUse[] memory
