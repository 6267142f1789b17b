# An agent's answer to one state.

float64 time            # That of the state, s.
float64 input           # u, for a plant whose last state has the derivative u + f(state).
float64 prediction      # The fleet's pooled prediction of f, which the input cancels.
