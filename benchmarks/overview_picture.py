"""Draw the README's picture from the loaded arm: python benchmarks/overview_picture.py"""

from pathlib import Path

from matplotlib import rc_context

from gp_control.config import Config
from gp_control.report import plots
from gp_control.report.coverage import error_sizes, tube_in_force
from gp_control.simulation.loop import simulate, simulate_baseline

config = Config.load("arm")
run = simulate(config)
with rc_context(plots.STYLE):
    figure, (tracking, hand) = plots.new_figure(4.8, rows=2)
    plots.draw_tracking(tracking, run, simulate_baseline(config))
    tracking.set_xlabel("")
    plots.draw_tube(hand, run, tube_in_force(run), error_sizes(run), len(run.robot.joints))
    hand.set_title("error at the hand, mm")
    plots.legend_above(hand)
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "overview.png", dpi=110)
