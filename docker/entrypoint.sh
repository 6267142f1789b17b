#!/bin/bash
set -e
# shellcheck source=/dev/null
source /opt/gp_control/install/setup.bash
exec "$@"
