"""Each tube's gain for the loop of section 3.1.4 of Lederer's thesis.

python benchmarks/bounds_example.py
"""

import numpy as np
from bounds_plants import STEP, STIFF

from gp_control.bounds.linear_tubes import cascade_tube, constant_tube, exact_tube, modal_tube
from gp_control.bounds.lyapunov_tubes import Quadratic, decay_tube, level_set_tube
from gp_control.bounds.tracking import ErrorProfile


def main():
    unit = ErrorProfile(STEP, size=np.ones(round(2 * np.pi / STEP)), slope=0.0, reach=3.0)
    tubes = {
        "exact": exact_tube(STIFF, unit),
        "modal": modal_tube(STIFF, unit),
        "constant": constant_tube(STIFF, unit),
        "cascade": cascade_tube(50, [20], unit),
        "level set": level_set_tube(Quadratic(STIFF), [unit]),
        "decay": decay_tube(Quadratic(STIFF), [unit]),
    }
    print("| Tube | Position | ‖e‖ |\n|---|---|---|")
    for name, tube in tubes.items():
        print(f"| {name} | {tube.state_radius[:, 0].max():.3g} | {tube.radius.max():.3g} |")


if __name__ == "__main__":
    main()
