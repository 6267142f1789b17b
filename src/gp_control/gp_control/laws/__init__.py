"""Learning control for plants with one input that are no robot arms."""
