#!/usr/bin/env bash
# Test the other platforms, each in a venv of its own under out/ports.
#   oldest: all that needs no ROS, on Python 3.10 with the oldest releases that setup.py allows
#   kilted: the nodes, on ROS 2 Kilted's community wheels
# Usage: [PYTHON310=python3.10] scripts/test-ports.sh [oldest|kilted [PYTEST_ARGUMENTS...]]
set -euo pipefail
cd "$(dirname "$0")/.."
export OMP_NUM_THREADS=1
if [ -n "${ROS_DISTRO:-}" ]; then
  echo "Run this in a shell that has not sourced ROS 2." >&2
  exit 1
fi

oldest() {
  local venv=$PWD/out/ports/oldest
  "${PYTHON310:-python3.10}" -m venv "$venv"
  "$venv/bin/pip" install --quiet uv
  # Torch is held down, or the resolver would take a newer one that allows an older NVRTC.
  "$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --resolution lowest-direct \
    --editable ".[test,cuda12]" "torch<2.6"
  "$venv/bin/pytest" --numprocesses auto --ignore tests/nodes "$@"
}

kilted() {
  local venv=$PWD/out/ports/kilted
  VENV=$venv ROS_WHEELS=scripts/ros-kilted.txt EXTRAS=test scripts/setup.sh
  LD_LIBRARY_PATH=$venv/lib "$venv/bin/pytest" tests/nodes "$@"
}

case ${1:-both} in
  oldest | kilted) "$@" ;;
  both) oldest; kilted ;;
  *) echo "The ports are oldest and kilted, not $1." >&2; exit 1 ;;
esac
