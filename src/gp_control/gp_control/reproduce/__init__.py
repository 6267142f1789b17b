"""The simulations of A. Lederer, *Gaussian Processes in Control*, TUM 2023, run again.

A section is a module whose `run(seed)` returns a `result.Result`.
"""

SECTIONS = {
    "3.1.4": ("linear_bounds", "Tracking bounds for a linear loop"),
    "3.2.4": ("lyapunov_bounds", "Lyapunov bounds for feedback linearisation"),
    "4.2.4": ("data_density", "How much data, and where"),
    "4.3.5": ("learning_strategies", "Learning by the clock, on events and in episodes"),
    "5.1.6": ("streaming", "Streaming regression on real data"),
    "5.1.7": ("spiral", "Event-triggered learning with LoG-GPs"),
    "5.2.4": ("fleet", "Agents that learn together"),
    "6.1.3": ("sensor_noise", "Learning from noisy states"),
    "6.2.3": ("delay", "Learning with a computing delay"),
    "6.3.4": ("offloading", "An exoskeleton that offloads its model"),
}
"""Each section's module and title."""
