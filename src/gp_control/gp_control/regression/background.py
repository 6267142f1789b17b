"""Fitting hyperparameters while a model is in use."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from gp_control.errors import GpControlError, InputError
from gp_control.regression import fitting
from gp_control.regression.loggp import LoGGP
from gp_control.regression.settings import whole


def _put_behind(pid: int) -> None:
    """Keep a child from competing with the loop, whose real-time priority it may have inherited."""
    if sys.platform == "linux":
        os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))
    os.setpriority(os.PRIO_PROCESS, pid, max(10, os.getpriority(os.PRIO_PROCESS, 0)))


class BackgroundFit:
    """`LoGGP.fit` in another process, brought into the model by steps too small to jolt it.

    Call `start`, and then `step` once a cycle from the thread that uses the model. The
    hyperparameters move to their new values in `steps` steps a kernel, and at each the leaves are
    exact GPs for the values then in force. Every fit starts from, and is held near, the
    hyperparameters that the model had when this object was made, so that refits cannot wander.
    """

    def __init__(
        self,
        model: LoGGP,
        *,
        steps: int = 100,
        leaves: int = 16,
        iterations: int = 50,
        spread: float = 1.0,
    ) -> None:
        fitting.check_options(iterations, spread)
        self._model, self._options = model, (iterations, spread)
        self._steps, self._leaves = whole("steps", steps, 1), whole("leaves", leaves, 1)
        try:
            self._prior = pickle.dumps((model.distinct_kernels, model.group_noise_std))
        except (pickle.PicklingError, AttributeError) as error:
            raise InputError(f"The kernel cannot be sent to another process: {error}.") from error
        # The thread only waits for the process, so it does not contend for the interpreter.
        self._waiter = ThreadPoolExecutor(1)
        self._process: subprocess.Popen | None = None
        self._work: Iterator[None] | None = None
        self._closed = False

    @property
    def busy(self) -> bool:
        return self._work is not None

    def start(self) -> None:
        """Begin a fit to the samples now held, unless one is under way."""
        if self._closed:
            raise InputError("This BackgroundFit is closed.")
        if self._work is None:
            self._work = self._refit(fitting.chosen_leaves(self._model, self._leaves))

    def step(self) -> bool:
        """Do a small piece of the work, without waiting. Returns whether there is more.

        If the fit failed this raises `GpControlError` once, and the model is as it was.
        """
        work, self._work = self._work, None
        if work is not None and next(work, True) is None:
            self._work = work
        return self.busy

    def _refit(self, leaf_ids: list[int]) -> Iterator[None]:
        model, samples = self._model, []
        for leaf_id in leaf_ids:
            with contextlib.suppress(InputError):  # It has split, or been evicted, meanwhile.
                samples.append(fitting.Samples.of(model, leaf_id))
            yield
        if not samples:
            return
        starts = [fitting.raw_parameters(kernel) for kernel in model.distinct_kernels]
        noise_std = list(model.settings.noise_std)
        job = self._prior, self._options, starts, noise_std, samples, self._steps
        answer = self._waiter.submit(self._run, job)
        while not answer.done():
            yield
        for change in answer.result():
            index, values, lowered, noise_std = pickle.loads(change)
            kernel = model.distinct_kernels[index]
            fitting.set_raw_parameters(kernel, values)
            model.retune(index, kernel, lowered, noise_std)
            yield

    def _run(self, job: tuple) -> list[bytes]:
        command = [sys.executable, "-m", "gp_control.regression.fit_worker"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
        self._process = process
        _put_behind(process.pid)
        if self._closed:
            process.kill()
        answer, errors = process.communicate(pickle.dumps(job))
        if process.returncode:
            lines = errors.decode(errors="replace").splitlines()
            cause = lines[-1] if lines else f"exit status {process.returncode}"
            raise GpControlError(f"The background fit failed: {cause}")
        return pickle.loads(answer)

    def close(self) -> None:
        """Stop. The model keeps the hyperparameters that it has reached."""
        self._closed, self._work = True, None
        if self._process is not None:
            self._process.kill()
        self._waiter.shutdown()

    def __enter__(self) -> "BackgroundFit":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
