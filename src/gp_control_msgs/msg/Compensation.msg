# The learned torque for the coming knots, and the trend to fall back on after them.
# Knot k is at time k * 0.01 s on the clock of the joint states.

int64 reference_id
int64 model_id          # Changes when the model is loaded or reset, which ends all promises.
int64 plan_id           # Rises with every plan.
int64 first_knot
Array torque            # (knots, joints), N m
float64[] trend         # Rigid-body and friction parameters.
