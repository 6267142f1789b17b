"""From recordings of a robot to a model that the learner starts from."""
