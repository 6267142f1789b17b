# How far a node has got. A simulator starts, and in lockstep goes on, by these.

float64 time            # The last control step that it has dealt with; -inf before the first.
int64 plan_id           # The newest plan that it has made or received.
bool waiting            # It expects an answer from the data manager.
string fault            # Why the controller has stopped tracking, or empty.
