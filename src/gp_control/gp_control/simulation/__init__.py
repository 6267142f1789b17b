"""Simulated robots, their reference motions, and the closed loop in one process."""
