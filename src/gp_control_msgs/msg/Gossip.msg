# What an agent of a fleet tells one neighbour after each step.

float64 time            # That of the state, s.
float64[] state         # A position, then its derivatives.
float64 drive           # The derivative of the last state that it has commanded.
float64[] offer         # Its side of the consensus on this link.
bool hears_you          # False while the link works one way only.
float64 leader_time     # The newest word from the leader that has reached it by any path, s.
