"""Robot model, references, the control law and the learner."""
