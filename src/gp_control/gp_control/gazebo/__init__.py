"""Gazebo as the physics of a simulation."""
