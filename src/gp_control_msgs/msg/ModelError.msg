# What is known of the torque residual along the reference, at the knots of a Compensation.

int64 reference_id
int64 model_id
int64 plan_id
string doubt            # Why the model is not to be trusted now, or empty.
int64 first_knot

# This plan and all later ones of the same model keep the learned torque between these.
Array lower             # (knots, joints), N m
Array upper

Array mean              # (knots, joints), the residual's posterior
Array covariance        # (knots, joints, joints)
float64[] trend
Array friction_slopes   # (2, joints), least and greatest along these knots, N m s/rad
float64[] friction_step # (joints), the most that friction is taken to jump from rest, N m
