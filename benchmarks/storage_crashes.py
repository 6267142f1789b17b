"""`kill -9` a learner or its data manager at random moments, and audit the store after each.

The learner runs the exoskeleton in closed loop, resumes its named model after every death, and
keeps a ledger of what it held in memory at each checkpoint that it sent.
"""

import argparse
import multiprocessing
import os
import random
import socket
import sqlite3
import time
from contextlib import closing, suppress
from itertools import count
from multiprocessing.connection import Client, Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import numpy as np
from storage_rig import Rig

from gp_control.config import Config
from gp_control.regression.compiled.records import OWNED
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.model_file import read_model
from gp_control.storage.residency import Residency
from gp_control.storage.transfer import export_model

SETTINGS = ["storage.model=wearer", "storage.checkpoint=0.3", "learner.leaf_size=30"]


def digest(trend, leaves):
    """The number of samples, and a checksum of them and the trend. A row is serial and targets."""
    rows = np.concatenate(list(leaves))
    return f"{len(rows)}:{crc32(trend.tobytes() + rows[np.argsort(rows[:, 0])].tobytes())}"


def manage(listener, folder):
    with LeafStore(folder / "leaves") as store:
        while True:
            with Connection(listener.accept()[0].detach()) as learner, suppress(OSError, EOFError):
                while True:
                    learner.send(store.exchange(learner.recv()))


class Caller:
    """The learner's end of the socket. `held` has each leaf's own samples as last seen."""

    def __init__(self, rig, folder, held):
        self.rig, self.folder, self.held, self.manager = rig, folder, held, None
        self.ledger = os.open(folder / "ledger", os.O_WRONLY | os.O_APPEND)

    def exchange(self, request):
        model = self.rig.learner.model
        for leaf in map(model.leaf, model.resident_ids()):
            if self.rig.residency.naming.name:
                self.held[leaf.id] = np.c_[leaf.serials, leaf.targets][leaf.owned]
        if request.outline:
            state = digest(model.trend_weights, (self.held[leaf.id] for leaf in model.leaves))
            os.write(self.ledger, f"sent {state}\n".encode())
        while True:
            try:
                self.manager = self.manager or Client(str(self.folder / "socket"))
                self.manager.send(request)
                reply = self.manager.recv()
                break
            except (OSError, EOFError):
                self.manager = None
        if request.outline and reply.place:
            os.write(self.ledger, f"acknowledged {state}\n".encode())
        return reply


def learn(rig, folder, held, seed):
    rig.residency = Residency(rig.config.storage, rig.config.monitor.horizon, rig.learner)
    rig.store = Caller(rig, folder, held)
    for number in count(1000 * seed):
        rig.run(0.4)
        rig.change_path(number)
        rig.run(12)


def audit(folder):
    """The store must hold the last checkpoint acknowledged, or a later one. Returns its leaves."""
    with LeafStore(folder / "leaves") as store:
        export_model(store, "robot", "wearer", folder / "export")
        assert [model.model for model in store.models() if model.model] == ["wearer"]
    with closing(sqlite3.connect(folder / "leaves")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    arrays = read_model(folder / "export")
    ids = np.flatnonzero(arrays["tree.resident"])
    ends = np.cumsum(arrays["tree.size"][ids])[:-1]
    rows = np.split(np.c_[arrays["leaves.serial"], arrays["leaves.targets"]], ends)
    owned = np.split(arrays["leaves.distance"] == OWNED, ends)
    held = {id: leaf[own] for id, leaf, own in zip(ids.tolist(), rows, owned, strict=True)}
    allowed = (folder / "ledger").read_text().rpartition("acknowledged")[2].split()
    assert digest(arrays["trend.mean"], held.values()) in allowed, "samples were lost or changed"
    serials = np.concatenate(list(held.values()))[:, 0]
    assert len(np.unique(serials)) == len(serials), "samples were doubled"
    return held


def crash_rounds(folder, rounds):
    """Yield, for each round, who was killed, whether inside a write, and the samples stored."""
    rig, dice = Rig(Config.load("exoskeleton", SETTINGS), None), random.Random(0)
    (ledger := folder / "ledger").touch()
    processes, held = {}, {}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        try:
            for number in range(rounds):
                jobs = {"manager": (manage, listener, folder)}
                jobs["learner"] = learn, rig, folder, held, number
                before = ledger.read_text().count("acknowledged")
                for name in jobs.keys() - processes.keys():
                    target, *arguments = jobs[name]
                    fork = multiprocessing.get_context("fork").Process
                    processes[name] = fork(target=target, args=arguments, daemon=True)
                    processes[name].start()
                deadline = time.monotonic() + 300
                while ledger.read_text().count("acknowledged") <= before:
                    assert all(p.is_alive() for p in processes.values())
                    assert time.monotonic() < deadline
                    time.sleep(0.01)
                time.sleep(dice.uniform(0, 0.15))
                victim = "learner" if number % 2 else "manager"
                (process := processes.pop(victim)).kill()
                process.join()
                writing = (folder / "leaves-journal").exists()
                held = audit(folder)
                yield victim, writing, sum(map(len, held.values()))
        finally:
            for process in processes.values():
                process.kill()
                process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    with TemporaryDirectory() as folder:
        rounds = list(crash_rounds(Path(folder), parser.parse_args().rounds))
    for name in ("learner", "manager"):
        kills = [writing for victim, writing, _ in rounds if victim == name]
        print(f"{name}: killed {len(kills)} times, {sum(kills)} of them inside a transaction")
    print(f"Every audit passed. The model grew from {rounds[0][2]} to {rounds[-1][2]} samples.")


if __name__ == "__main__":
    main()
