"""`gp-control parameters`: the reference page, from the declarations."""

import argparse
import json
from collections.abc import Mapping
from math import inf
from typing import Any

_INTRODUCTION = """\
# Parameters

This page is the output of `gp-control parameters`.

A robot has one ROS 2 parameter file, which every node reads; [config/](../config) has three.
Values that it leaves out keep their defaults, and a name that is not listed here is an error.

```yaml
/**:
  ros__parameters:
    robot:
      urdf: my_arm.urdf
    control:
      bandwidth: 20.0
```

On the command line, `--set control.bandwidth=20` changes one value. For a prismatic joint, read m
for rad and N for N·m.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are no options."""


def run(arguments: argparse.Namespace) -> int:
    """Print the page."""
    from gp_control.config import Config  # Here, so that --help does not wait for it.
    from gp_control.parameters import KINDS

    print(_INTRODUCTION, end="")
    for prefix, group in Config.groups().items():
        print(f"\n## {prefix}\n\n{group.__doc__}\n")
        print("| Name | Default | Unit | Values | Meaning |\n|---|---|---|---|---|")
        for name, kind, declaration in group.declarations():
            details = declaration.metadata
            cells = (
                f"`{name}`",
                f"`{json.dumps(declaration.default)}`",
                details["unit"],
                _values(KINDS[kind], details),
                details["description"],
            )
            print(f"| {' | '.join(cells)} |")
    return 0


def _values(kind: str, details: Mapping[str, Any]) -> str:
    if details["choices"]:
        return ", ".join(f"`{choice}`" for choice in details["choices"])
    low, high = details["range"]
    if high < inf:
        return f"{kind}; {low:.10g} to {high:.10g}"
    return f"{kind}; at least {low:.10g}" if low > -inf else kind
