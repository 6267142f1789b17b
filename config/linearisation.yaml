# One joint under feedback linearisation, for the plant of linearisation.launch.py.
# docs/control-laws.md describes the law.
/**:
  ros__parameters:
    control_law: feedback_linearisation
    control:
      rate: 500.0
    linearisation:
      command_limit: 5.0
      input_gain: 20.0
      gain_std: 5.0
      amplitude: 2.0
