# The state of a fleet's agent or of its leader.

float64 time            # s, on a clock that the fleet shares.
float64[] state         # A position, then its derivatives.
float64 drive           # The leader's derivative of the last state. An agent's is not read.
