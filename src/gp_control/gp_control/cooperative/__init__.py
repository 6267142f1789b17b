"""Robots that pool their predictions and follow one leader, talking to neighbours only."""
