# Consecutive control steps, all with the same reference and model. Never empty.

uint8 SOURCE_NONE=0     # Nothing has been learned.
uint8 SOURCE_PLAN=1     # The learned torque is the learner's plan.
uint8 SOURCE_TREND=2    # The learner is late, and its last trend carries the load.
uint8 SOURCE_SHADOW=3   # Nothing is commanded, and the torques are the measured ones.

int64 reference_id
int64 model_id          # 0 before the first plan
int64 plan_id           # The plan in force at the last step.
uint8 source            # At the last step.
string fault            # Why the controller has stopped tracking, or empty.
bool velocity_measured  # False if the controller estimates it from the positions.

float64[] times         # s, the stamps of the joint states

# Each (steps, joints).
Array positions         # as measured
Array velocities
Array torques           # as commanded, with the gravity that a robot adds itself
Array learned           # the learned part of the torques
Array limited           # 1 where a limit changed the torque, else 0
float64 lateness        # s by which the oldest state was older than the command delay allows
