"""Parameter files, as shipped and as people save them."""

import pytest

from gp_control.config import Config, config_path
from gp_control.errors import GpControlError

HEAD = "/**:\n  ros__parameters:\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "robot.yaml").write_bytes(text.encode(encoding))
        return Config.load(tmp_path / "robot.yaml")

    return load


@pytest.mark.parametrize(("name", "joints"), [("arm", 7), ("two_link", 2), ("exoskeleton", 4)])
def test_shipped_configurations_load_from_anywhere(name, joints, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = Config.load(name)
    assert len(config.build_robot().joints) == joints
    assert Config.from_flat(config.flat()) == config == Config.load(config_path(name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "body",
    [
        "    control:\n      bandwidth: 20.0\n",
        "    control:\r\n      bandwidth: 20  # weich, ±\r\n\r\n    plant:\r\n",
        "    control.bandwidth: 2e1\n",
        "    control: {bandwidth: 020}\n",
        "    control:\n      bandwidth: '20'\n",
    ],
)
def test_spellings_of_one_value_agree(load, body, encoding):
    assert load(HEAD + body, encoding) == Config.from_flat({"control.bandwidth": 20.0})


def test_a_file_chooses_the_control_law_and_no_arm_ignores_it(load):
    config = load(HEAD + "    control_law: feedback_linearisation\n")
    assert config.law.linearises and not Config().law.linearises
    assert Config.from_flat(config.flat()) == config
    with pytest.raises(GpControlError, match="set it to computed_torque"):
        config.build_robot()
    for text, advice in (("control_law: pid", "computed_torque"), ("control_lw: x", "control_law")):
        with pytest.raises(GpControlError, match=advice):
            load(f"{HEAD}    {text}\n")


def test_names_stay_text_and_the_urdf_is_beside_the_file(load, tmp_path):
    robot = load(HEAD + "    robot: {urdf: a.urdf, joints: [1, no, 1.10], hand: on}\n").robot
    assert (robot.joints, robot.hand) == (("1", "no", "1.10"), "on")
    assert robot.urdf == str(tmp_path / "a.urdf")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ros__parameters"),
        ("control:\n  rate: 500\n", "ros__parameters"),
        (HEAD + "    control.rate: 500\ncontroller:\n  ros__parameters:\n", "every node"),
        (HEAD + "    control.rate: 500\n    control: {rate: 600}\n", "rate again on line 4"),
        (HEAD + "    control:\n      bandwidth: 25,5\n", "control.bandwidth .*25,5"),
        (HEAD + "    control:\n      bandwidth:\n", "control.bandwidth must be a number"),
        (HEAD + "    control:\n      rate: 1:30\n", "control.rate"),
        (HEAD + "    control:\n      rate: .nan\n", "control.rate"),
        (HEAD + "    control: 5\n", "line 3"),
        (HEAD + "    contrl:\n      rate: 500\n", "Did you mean 'control'"),
        (HEAD + "    learner:\n      enabled: maybe\n", "true or false"),
        (HEAD + "    wearer:\n      height: 175\n", "0.9 to 2.4 m"),
        (HEAD + "    robot.armature: &a [*a]\n", "robot.armature must be"),
        (HEAD + "\tcontrol.rate: 500\n", "no valid YAML"),
        ("[" * 2000, "nested too deeply"),
        ("#" * 100_001, "larger than 100 kB"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_file_is_refused_with_its_cause(load, text, message):
    with pytest.raises(GpControlError, match=message):
        load(text)


def test_overrides_are_read_by_their_declared_type():
    overrides = ["control.bandwidth=[20, 3e1]", "storage.model=007", "plant.stiction = True"]
    config = Config.load("two_link", [*overrides, "plant.push_times=2", "robot.joints=[]"])
    assert config.control.bandwidth == (20, 30)
    assert (config.storage.model, config.plant.stiction) == ("007", True)
    assert (config.plant.push_times, config.robot.joints) == ((2,), ())
