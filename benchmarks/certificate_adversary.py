"""An adversary for the energy tube: the worst that a `Loop`'s assumptions let a plant do.

Time is in units of 1/λ. With x = (e, ė), and t_k the stamp of the torque in force, a plant is

    M(t) ë = (S(t_k) − K(t_k)) (x(t_k) + noise) − S(t) x + G(t) x − D(t) ė + w(t)

M, the nominal inertia N, the gains K, the nominal slopes S and the timing are drawn at random, and
no two of the matrices commute. The `Loop` is then measured from them, with no margin. Friction D,
the residual's slopes G, the feedforward's error w and the first state are chosen by the maximum
principle, in alternating sweeps, to make the last error as large as possible.
Sticking adds −z, which the adversary chooses too, or the step −y of a reference at rest.

Arrays are (steps, plants, ...). The simulation shares no code with the bound.
"""

import numpy as np

from gp_control.bounds.dissipation import Loop, tune
from gp_control.bounds.energy_tube import Forcing, error_bound

JOINTS = 3
STEP = 0.0125
INTERVAL, INTERVALS = 20, 36  # steps in each, and their number
STEPS = INTERVAL * INTERVALS
TIMES = STEP * np.arange(STEPS + 1)
NOTHING = (0.0, 0.0)
EFFECTS = {  # The most of each.
    "inertia": 1.0,  # logarithm of M over N
    "rate": 0.25,  # of the matrices' oscillation
    "gains": 0.2,  # logarithm of a joint's bandwidth
    "friction_fall": 0.8,
    "friction_rise": 15.0,
    "residual_stiffness": 0.2,
    "residual_damping": 0.3,
    "nominal_stiffness": 0.5,
    "nominal_damping": 0.5,
    "hold": 4.0,  # further steps
    "delay": 4.0,  # steps
}


def transpose(matrices):
    return matrices.swapaxes(-1, -2)


def apply(matrices, vectors):
    return (matrices @ vectors[..., None])[..., 0]


def length(vectors):
    return np.sqrt((vectors * vectors).sum(axis=-1))


def direction(vectors):
    return vectors / (length(vectors)[..., None] + 1e-300)


def mirror(source, target):
    """The symmetric matrices, with eigenvalues ±1, that turn `source` towards `target`."""
    axis = direction(direction(source) + direction(target))
    return 2 * axis[..., :, None] * axis[..., None, :] - np.eye(JOINTS)


def random_sizes(rng, count):
    """For each effect, its size in `count` plants. Half of them lack it."""
    return {
        name: most * rng.uniform(0.3, 1.0, count) * (rng.random(count) < 0.5)
        for name, most in EFFECTS.items()
    }


class Plants:
    """A batch of random plants with effects of the given `sizes`, each with its tightest `Loop`."""

    def __init__(self, rng, sizes):
        self.rng, self.sizes, self.count = rng, sizes, len(sizes["inertia"])
        count = self.count
        metric = self._oscillating(np.ones(count), -1.0)
        self.root = root = np.linalg.cholesky(metric)
        self.whitening = np.linalg.inv(root)
        inertia = self._physical(self._oscillating(sizes["inertia"], -0.4))
        self.mobility = np.linalg.inv(inertia)

        bandwidth = np.exp(sizes["gains"][:, None] * rng.uniform(-1, 1, (count, JOINTS)))
        products = bandwidth[:, :, None] * bandwidth[:, None]
        stiffness, damping = products * metric, 2 * np.sqrt(products) * metric
        self.nominal = np.concatenate(
            [
                self._physical(sizes[name][:, None, None] * self._rotations())
                for name in ("nominal_stiffness", "nominal_damping")
            ],
            axis=-1,
        )
        self.feedback = self.nominal - np.concatenate([stiffness, damping], axis=-1)

        self.stamps = np.column_stack([self._stamps(plant) for plant in range(count)])
        rates = [np.gradient(matrices, STEP, axis=0) for matrices in (inertia, metric)]
        columns = [
            *self._range(inertia),
            *(abs(self._range(rate)).max(axis=0) for rate in rates),
            *self._range(damping),
            *self._range(stiffness),
            *(sizes[name] for name in Loop._fields if name in sizes),
            STEP * (np.arange(1, STEPS + 1)[:, None] - self.stamps).max(axis=0),
        ]
        self.loops = [Loop(*row) for row in np.transpose(columns).tolist()]
        self.claim(self.loops)

    def claim(self, loops, sizes=NOTHING):
        """Take the bounds from these `loops`, true or not, tuned for these `sizes` of z and y."""
        self._claims, self._tunings = loops, [tune(loop, *sizes) for loop in loops]

    def _rotations(self):
        return np.linalg.qr(self.rng.normal(size=(self.count, JOINTS, JOINTS)))[0]

    def _oscillating(self, size, least):
        """Swing between two matrices whose log-eigenvalues go from `least` × `size` to `size`."""
        values = np.exp(size[:, None, None] * np.linspace(least, 1.0, JOINTS))
        first, second = ((r * values) @ transpose(r) for r in (self._rotations() for _ in range(2)))
        angle = TIMES[:, None] * self.sizes["rate"] + self.rng.uniform(0, 7, self.count)
        return first + (second - first) * (1 + np.sin(angle))[..., None, None] / 2

    def _physical(self, whitened):
        return self.root @ whitened @ transpose(self.root)

    def _range(self, matrices):
        root = self.whitening[:: INTERVAL // 2]
        values = np.linalg.eigvalsh(root @ matrices[:: INTERVAL // 2] @ transpose(root))
        return np.array([values.min(axis=(0, 2)), values.max(axis=(0, 2))])

    def _stamps(self, plant):
        """For each step, the step whose state the torque in force is for. Some gaps are shorter."""
        hold, delay = (round(self.sizes[name][plant]) for name in ("hold", "delay"))
        gaps = np.where(self.rng.random(STEPS) < 0.8, 1 + hold, 1)
        stamps = np.append(0, gaps.cumsum())
        return stamps[np.searchsorted(stamps[1:] + delay, np.arange(STEPS), side="right")]

    def simulate(self, start, error, lever, noise=0.0, sticking=None):
        """The states, and the matrices [G_q, G_v − D] − S that were chosen along the way.

        Args:
            start: The first state (plants, 2n).
            error: The feedforward's error w, whitened.
            lever: The whitened direction in which friction and the slopes push as hard as they may.
            noise: On the measured states.
            sticking: Given a step's number, velocity and change of velocity, returns z + y.
        """
        rise, fall, stiffness, damping = (
            self.sizes[name][:, None, None]
            for name in ("friction_rise", "friction_fall", "residual_stiffness", "residual_damping")
        )
        reach = np.stack([stiffness, damping + (rise + fall) / 2], axis=1)
        centre = np.stack([0 * rise, (fall - rise) / 2], axis=1) * np.eye(JOINTS)
        states = np.zeros((STEPS + 1, self.count, 2 * JOINTS))
        states[0], noise, plants = start, noise + np.zeros_like(states), np.arange(self.count)
        slopes, torque = -self.nominal, apply(self.root[:-1], error)
        for k, (state, stamp) in enumerate(zip(states, self.stamps, strict=False)):
            root, pair = self.root[k, :, None], state.reshape(-1, 2, JOINTS)
            chosen = centre + reach * mirror(apply(transpose(root), pair), lever[k, :, None])
            slopes[k] += np.concatenate((root @ chosen @ transpose(root)).swapaxes(0, 1), axis=-1)
            held = apply(self.feedback[stamp, plants], states[stamp, plants] + noise[stamp, plants])
            change = STEP * apply(self.mobility[k], held + apply(slopes[k], state) + torque[k])
            if sticking:
                change -= STEP * apply(self.mobility[k], sticking(k, pair[:, 1], change))
            states[k + 1, :, :JOINTS] = pair[:, 0] + STEP * (pair[:, 1] + change / 2)
            states[k + 1, :, JOINTS:] = pair[:, 1] + change
        return states, slopes

    def sensitivity(self, states, slopes):
        """The slopes of the last error's norm with the first state and each whitened torque."""
        costates, levers = np.zeros_like(states), np.empty((STEPS, self.count, JOINTS))
        last = direction(apply(transpose(self.root[-1]), states[-1, :, :JOINTS]))
        costates[-1, :, :JOINTS], plants = apply(self.root[-1], last), np.arange(self.count)
        for k in reversed(range(STEPS)):
            position, velocity = costates[k + 1, :, :JOINTS], costates[k + 1, :, JOINTS:]
            levers[k] = STEP * apply(self.mobility[k], velocity + STEP / 2 * position)
            costates[k] += costates[k + 1] + apply(transpose(slopes[k]), levers[k])
            costates[k, :, JOINTS:] += STEP * position
            stamp = self.stamps[k]
            costates[stamp, plants] += apply(transpose(self.feedback[stamp, plants]), levers[k])
        return costates[0], apply(transpose(self.root[:-1]), levers)

    def ratios(self, states, forcings, delta=0.1):
        """Each plant's largest error over its bound; NaN where no bound is claimed."""
        bounds = [
            error_bound(loop, *tuning, forcing, delta)[0]
            for loop, tuning, forcing in zip(self._claims, self._tunings, forcings, strict=True)
        ]
        errors = length(apply(transpose(self.root), states[..., :JOINTS]))
        ratios = (errors[1:] / np.repeat(np.transpose(bounds), INTERVAL, axis=0)).max(axis=0)
        return np.where(np.isfinite(bounds).all(axis=1), ratios, np.nan)


def forcing(
    bias=0.0,
    variance=0.0,
    start=NOTHING,
    noise_trace=NOTHING,
    noise_peak=NOTHING,
    friction=(0,) * 3,
):
    """The inputs of a tube, with a model error that has one direction at each time.

    `friction` is the norm of z, its power, and the norm of y.
    """
    rows = [x * np.ones(INTERVALS) for x in (STEP * INTERVAL, bias, variance, variance, *friction)]
    return Forcing(*rows, tuple(noise_trace), tuple(noise_peak), tuple(start), tuple(start), 0.0)


def attack(plants, start_size, error_size, sweeps=3):
    """Yield better and better attacks: (states, first norms (plants, 2), |w| by interval)."""
    rng, count = plants.rng, plants.count
    lever = np.broadcast_to(rng.normal(size=(count, JOINTS)), (STEPS, count, JOINTS))
    start = np.tile(apply(transpose(plants.whitening[0]), lever[0]), 2)
    patience = np.exp(-rng.uniform(0.0, 0.18, count) * TIMES[:-1:INTERVAL, None])
    for _ in range(sweeps):
        profile = patience * length(lever).reshape(INTERVALS, INTERVAL, count).mean(axis=1)
        profile *= error_size / profile.max(axis=0)
        error = direction(lever) * np.repeat(profile, INTERVAL, axis=0)[..., None]
        first = apply(transpose(plants.root[0, :, None]), start.reshape(count, 2, JOINTS))
        scale = start_size / length(length(first))[:, None]
        states, slopes = plants.simulate(scale * start, error, lever)
        yield states, scale * length(first), profile.T
        costate, lever = plants.sensitivity(states, slopes)
        whitening = plants.whitening[0, :, None]
        start = apply(transpose(whitening) @ whitening, costate.reshape(count, 2, JOINTS))
        start = start.reshape(count, -1)


def worst_bias(plants, start_size=0.0, error_size=1.0):
    """Error over bound for the worst feedforward error and first state of the given sizes."""
    ratios = [
        plants.ratios(states, [forcing(b, start=s) for b, s in zip(profiles, starts, strict=True)])
        for states, starts, profiles in attack(plants, start_size, error_size)
    ]
    return np.max(ratios, axis=0)


def worst_model_error(plants, delta):
    """Error over bound for a model error that is the worst w times one standard normal."""
    *_, (states, _, profiles) = attack(plants, 0.0, 1.0)
    states = states * plants.rng.normal(size=(plants.count, 1))  # The plant is homogeneous in w.
    return plants.ratios(states, [forcing(variance=profile**2) for profile in profiles], delta)


def worst_sticking(plants, start_size=0.1, sweeps=3):
    """Error over bound for a z of unit norm that pushes as it likes, but never along ė."""
    *_, (states, starts, _) = attack(plants, start_size, 0.0, sweeps=2)
    start, ratios = states[0], []
    lever = np.broadcast_to(
        apply(transpose(plants.root[0]), start[:, :JOINTS]), (STEPS, *start[:, :JOINTS].shape)
    )
    whitened = np.empty(lever.shape)

    def sticking(k, velocity, _):
        along, push = direction(apply(transpose(plants.root[k]), velocity)), direction(lever[k])
        whitened[k] = along * np.maximum((along * push).sum(axis=1, keepdims=True), 0.0) - push
        return apply(plants.root[k], whitened[k])

    plants.claim(plants.loops, (16.0, 0.0))
    for _ in range(sweeps):
        states, slopes = plants.simulate(start, 0 * lever, lever, sticking=sticking)
        # A step of the simulation is not short enough to keep z from doing a little work.
        speeds = apply(transpose(plants.root[:-1]), (states[1:] + states[:-1])[..., JOINTS:] / 2)
        work = -(speeds * whitened).sum(axis=-1).reshape(INTERVALS, INTERVAL, -1).mean(axis=1)
        rows = zip(starts, work.clip(0.0).T, strict=True)
        ratios.append(
            plants.ratios(states, [forcing(start=s, friction=(1, p, 0)) for s, p in rows])
        )
        lever = plants.sensitivity(states, slopes)[1]
    plants.claim(plants.loops)
    return np.max(ratios, axis=0)


def worst_grip(plants):
    """Error over bound at rest, for the worst feedforward error and first state without a grip.

    Half of the joints have a step, of up to 30 times that error, and any hold within it.
    """
    *_, (states, starts, profiles) = attack(plants, 1.0, 1.0)
    rng, shape = plants.rng, (plants.count, JOINTS)
    lever = plants.sensitivity(states, -plants.nominal)[1]
    error = direction(lever) * np.repeat(profiles.T, INTERVAL, axis=0)[..., None]
    step = 30 ** rng.uniform(-1, 1, shape) * (rng.random(shape) < 0.5)
    held, torque = step * rng.uniform(-1, 1, shape), np.zeros(shape)

    def grip(k, velocity, change):
        mobility = STEP * plants.mobility[k]
        for j in [*range(JOINTS)] * 4:
            end = (velocity + change)[:, j] - (mobility[:, j] * torque).sum(axis=1)
            wanted = torque[:, j] + held[:, j] + end / mobility[:, j, j]
            torque[:, j] = wanted.clip(-step[:, j], step[:, j]) - held[:, j]
        return torque

    states, _ = plants.simulate(states[0], error, lever, sticking=grip)
    sizes = length(apply(abs(plants.whitening), step + abs(held))).max(axis=0)
    rows = zip(profiles, starts, sizes, strict=True)
    plants.claim([loop._replace(grip_rate=4.0) for loop in plants.loops], (0.0, 16.0))
    ratios = plants.ratios(states, [forcing(b, start=s, friction=(0, 0, y)) for b, s, y in rows])
    plants.claim(plants.loops)
    return ratios


def noise_alone(plants, delta):
    """Error over bound under white sensor noise, with friction and slopes that feed the error."""
    rng, count = plants.rng, plants.count
    deviations = np.exp(rng.uniform(-3, 0, (count, 2, JOINTS)))
    noise = deviations.reshape(count, -1) * rng.normal(size=(STEPS + 1, count, 2 * JOINTS))
    lever = np.broadcast_to(rng.normal(size=(count, JOINTS)), (STEPS, count, JOINTS))
    states, _ = plants.simulate(0.0, 0 * lever, lever, noise)
    spread = plants.root[::INTERVAL, :, None] * deviations[..., None]
    values = np.linalg.svd(spread, compute_uv=False) ** 2
    starts = length(apply(transpose(plants.root[0, :, None]), noise[0].reshape(count, 2, JOINTS)))
    columns = starts, values.sum(axis=-1).max(axis=0), values.max(axis=(0, -1))
    forcings = [forcing(0.0, 0.0, *row) for row in zip(*columns, strict=True)]
    return plants.ratios(states, forcings, delta)
