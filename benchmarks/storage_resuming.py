"""The first lap after a restart by name, and a 100 kg wearer's model on other wearers."""

from pathlib import Path
from tempfile import TemporaryDirectory

from storage_rig import Rig, rms

from gp_control.config import Config
from gp_control.storage.leaf_store import LeafStore

LAP_ROWS, SECOND_ROWS = 150, 25


def learn(config, store):
    rig = Rig(config, store)
    errors = rig.run(30)
    store.exchange(rig.residency.finish())
    return errors


def restart(store, robot):
    config = Config.load(robot).updated({"storage.model": robot})
    first, again = learn(config, store), Rig(config, store).run(7)
    before = rms(first[-LAP_ROWS:])
    print(
        f"{robot}: {1e6 * before:.1f} µrad before. The lap that begins 1 s after the restart has "
        f"{rms(again[SECOND_ROWS:]) / before:.2f} times that (learning afresh: "
        f"{rms(first[SECOND_ROWS:][:LAP_ROWS]) / before:.1f}), and the lap from the first step "
        f"{rms(again[:LAP_ROWS]) / before:.0f} times."
    )


def wearers(store):
    """The controller is told 70 kg throughout."""
    config = Config.load("exoskeleton").updated({"storage.model": "heavy"})
    learn(config.updated({"plant.limb_error": 100 / 70 - 1}), store)
    for mass in (7, 50, 70, 85, 97, 100):
        rig = Rig(config.updated({"plant.limb_error": mass / 70 - 1}), store)
        errors = rig.run(4)[-SECOND_ROWS:]
        print(f"{mass} kg, {1e6 * rms(errors):.0f} µrad: {rig.residency.problem or 'resumed'}")


def main():
    with TemporaryDirectory() as folder, LeafStore(Path(folder, "leaves")) as store:
        restart(store, "arm")
        restart(store, "exoskeleton")
        wearers(store)


if __name__ == "__main__":
    main()
