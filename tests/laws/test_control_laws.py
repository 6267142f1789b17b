"""The laws against plain linear algebra, and their certificates against what the plants then do."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

from gp_control import LoGGP, laws
from gp_control.control.prior import squared_exponential
from gp_control.errors import InputError
from gp_control.laws import example
from gp_control.regression.kernels import covariance
from gp_control.reproduce.offline import GAIN, grid

KERNEL = squared_exponential(1.0, np.array([1.5, 1.5]), range(2))
DOMAIN, SINE = laws.Box([-3, -3], [3, 3]), laws.StateReference.sine(1.0, 1.0)
STIFF = laws.LinearLoop.integrators([900, 60])


def bumps(seed):
    """A function whose norm in the kernel's space is exactly 1."""
    random = np.random.default_rng(seed)
    centres, weights = random.uniform(-2, 2, (6, 2)), random.normal(size=6)
    weights /= np.sqrt(weights @ covariance(KERNEL, centres, centres) @ weights)
    return lambda x: np.exp(-((x - centres) ** 2).sum(axis=1) / 4.5) @ weights


def worst_share(certificate, run, reference):
    assert certificate.valid, certificate.reason
    return (abs(run.errors(reference)) / certificate.radius_at(run.times))[1:].max()


def certified_run(controller, plant, state, belief, measure=lambda x: x):
    """Certify half a second from t = 0, and run it."""
    issued = []

    def control(t, x):
        command = controller.step(t, measure(x))
        issued.append(issued[0] if issued else controller.certify(0.5, DOMAIN, belief))
        return command

    run = laws.simulate(plant, control, state, 0.5)
    return issued[0], run


def test_the_manuals_twenty_lines_hold(capsys):
    page = (Path(__file__).parents[2] / "docs" / "control-laws.md").read_text(encoding="utf-8")
    code, names = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {}
    assert len([line for line in code.splitlines() if line]) <= 20
    exec(code, names)
    assert f"# {capsys.readouterr().out}" in code
    controller, first, model = names["controller"], names["run"], names["law"].model

    def unknown(points):
        return names["pendulum"](points.T, 0.0)[1]

    points = grid(*[np.linspace(-1.5, 1.5, 25)] * 2)
    gram = covariance(model.kernels[0], points, points) + 1e-10 * np.eye(len(points))
    assert 36 < unknown(points) @ np.linalg.solve(gram, unknown(points)) < names["belief"].norm ** 2
    for leaf in model.leaves:
        assert abs(leaf.targets[:, 0] - unknown(leaf.inputs)).max() < names["belief"].noise_bound

    samples = names["law"].samples
    then = laws.simulate(names["pendulum"], controller.step, first.states[-1], 1.99, start=7.0)
    assert worst_share(names["certificate"], then, names["reference"]) < 1
    assert names["law"].samples == samples
    laws.simulate(names["pendulum"], controller.step, then.states[-1], 0.1, start=8.99)
    assert names["law"].samples > samples + 45


def test_a_general_linear_system_follows_its_matrix_exponential_once_f_is_learned():
    dynamics, along, drift = np.array([[-1.0, 2.0], [-3.0, 0.5]]), np.array([0.5, 2.0]), bumps(0)
    loop = laws.LinearLoop(dynamics, along, [4.0, 6.0])
    rest = laws.StateReference(lambda t: np.zeros(3))
    law = laws.ControlLaw(loop, LoGGP(KERNEL, 1e-3))
    controller = laws.PlantController(law, rest, rate=2000.0, limit=50.0, window=0.005)

    def plant(x, u):
        return dynamics @ x + along * (u + drift(x))

    start, truth = np.array([1.0, -0.5]), expm(0.3 * loop.matrix) @ [1.0, -0.5]
    before = laws.simulate(plant, lambda t, x: law.command(x, rest.at(t)), start, 0.3, 2000.0)
    laws.simulate(plant, controller.step, start, 0.3, 2000.0)
    after = laws.simulate(plant, lambda t, x: law.command(x, rest.at(t)), start, 0.3, 2000.0)
    assert abs(after.states[-1] - truth).max() < min(
        1e-3, abs(before.states[-1] - truth).max() / 20
    )


@pytest.mark.parametrize("leaf_size", [100, 30])
def test_the_learned_gain_is_the_composite_kernels_posterior(leaf_size):
    random = np.random.default_rng(0)
    z, at = random.uniform(-1, 1, (80, 3)), np.array([[0.3, -0.2]])
    y = example.drift(z) + (example.input_gain(z) - 20) * z[:, 2]
    model = LoGGP(laws.affine_kernel(KERNEL, KERNEL, 2), 0.01, leaf_size=leaf_size, redundancy=0.0)
    model.add(z, y)
    gram = covariance(KERNEL, z[:, :2], z[:, :2]) * (1 + np.outer(z[:, 2], z[:, 2]))
    weights = covariance(KERNEL, at, z[:, :2])[0] * np.linalg.solve(gram + 1e-4 * np.eye(80), y)
    estimate = laws.ControlLaw(STIFF, model, laws.LearnedGain(20, 5)).estimate(at[0])
    tolerance = 1e-6 if leaf_size > 80 else 0.1
    assert estimate == pytest.approx((weights.sum(), 20 + weights @ z[:, 2]), abs=tolerance)


def test_learning_with_a_known_gain_tracks_the_example_far_better():
    def error(learning):
        law = laws.ControlLaw(STIFF, LoGGP(KERNEL, 0.01), GAIN)
        controller = laws.PlantController(law, example.CIRCLE, rate=1000.0, limit=5.0)
        controller.learning = learning
        run = laws.simulate(example.plant, controller.step, [0.0, 2.0], 3.0)
        return abs(run.errors(example.CIRCLE)[1000:, 0]).max()

    assert error(True) < error(False) / 20


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.booleans(), st.sampled_from([0.0, 1e-4]))
def test_certificates_hold_with_noise_an_offset_and_either_gain(seed, learned, noise):
    random, drift, change = np.random.default_rng(seed), bumps(seed), bumps(seed + 1)
    z = np.column_stack([random.uniform(-1.5, 1.5, (90, 2)), learned * random.uniform(-2, 2, 90)])
    y = [drift(row[:2]) + change(row[:2]) * row[2] + random.uniform(-1e-3, 1e-3) for row in z]
    model = LoGGP(laws.affine_kernel(KERNEL, KERNEL, 2) if learned else KERNEL, 0.01)
    model.add(z[:, : 2 + learned], y)
    gain = laws.KnownGain(lambda x: 4 + change(x), 3.0, 1 / 1.5)
    law = laws.ControlLaw(STIFF, model, laws.LearnedGain(4.0, 1.0) if learned else gain)
    controller = laws.PlantController(law, SINE, rate=1000.0, limit=20.0, state_noise=noise)
    bias = noise * random.choice([-1, 1], 2)
    certificate, run = certified_run(
        controller,
        lambda x, u: [x[1], drift(x) + (4 + change(x)) * u],
        random.uniform([-1e-3, 0.999], [1e-3, 1.001]),
        laws.BoundedNorm(np.sqrt(1 + learned), 1e-3),
        lambda x: x + bias,
    )
    assert 0.2 < worst_share(certificate, run, SINE) <= 1


@pytest.mark.parametrize("noise", [0.0, 1e-3])
def test_the_hold_and_the_noise_alone_come_near_their_tube(noise):
    law = laws.ControlLaw(STIFF, LoGGP(KERNEL, 0.01, inputs=2))
    controller = laws.PlantController(law, SINE, rate=1000.0, limit=20.0, state_noise=noise)
    belief = laws.BoundedNorm(0.0, 0.0)
    certificate, run = certified_run(
        controller, lambda x, u: [x[1], u], [0, 1], belief, lambda x: x + noise
    )
    assert 0.3 < worst_share(certificate, run, SINE) <= 1


def fresh(limit=20.0, loop=STIFF, **model):
    law = laws.ControlLaw(loop, LoGGP(KERNEL, 0.01, inputs=2, **model))
    controller = laws.PlantController(law, SINE, rate=1000.0, limit=limit)
    controller.step(0.0, [0.0, 1.0])
    return controller


def test_there_is_no_certificate_when_a_condition_fails():
    belief, soft = laws.BoundedNorm(1.0, 0.0), laws.LinearLoop.integrators([1, 2])
    assert "its limit" in fresh(limit=1.0).certify(1.0, DOMAIN, belief).reason
    refused = fresh(loop=soft).certify(5.0, DOMAIN, belief)
    assert "outweighs" in refused.reason and np.isinf(refused.state_radius).all()
    with pytest.raises(InputError, match="prior mean"):
        fresh(mean=5.0).certify(1.0, DOMAIN, belief)


def test_a_prior_sample_is_believed_only_until_the_loop_has_taught_the_model():
    controller = fresh()
    certificate = controller.certify(0.01, DOMAIN, laws.PriorSample(0.01))
    assert certificate.valid and certificate.delta == 0.01
    laws.simulate(lambda x, u: [x[1], u], controller.step, [0.001, 1], 0.1, start=0.001)
    with pytest.raises(InputError, match="closed loop"):
        controller.certify(0.1, DOMAIN, laws.PriorSample(0.01))


@pytest.mark.parametrize(("t", "position", "words"), [(0.001, 0.1, "left"), (0.01, 0.01, "later")])
def test_a_certificate_is_withdrawn(t, position, words):
    controller = fresh()
    certificate = controller.certify(1.0, DOMAIN, laws.BoundedNorm(1.0, 0.0))
    with pytest.raises(InputError, match="finite"):
        controller.step(t, [np.nan, 1.0])
    assert certificate.valid
    assert abs(controller.step(t, [position, 1.0])) <= 20
    assert words in certificate.reason
