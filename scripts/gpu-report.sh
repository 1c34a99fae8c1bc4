#!/usr/bin/env bash
# Run the GPU tests and the benchmark, and write both to a folder. Needs no ROS.
# Usage: [PYTHON=python3] scripts/gpu-report.sh [FOLDER [INPUT]]
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-.venv/bin/python} folder=${1:-out/gpu} status=0
mkdir -p "$folder"

# Without a GPU its tests would skip, and the report would look green.
"$python" -c 'from pointsec_ros.devices import choose_device; choose_device("cuda")'
"$python" -m pytest -q tests/compute tests/purify tests/attacks tests/victims -k "not emulated" 2>&1 | tee "$folder/tests.txt" || status=$?
"$python" -m pointsec_ros.cli bench ${2:+"$2"} --device cuda --repeats 300 --json "$folder/bench.json" |
  tee "$folder/bench.md"
exit "$status"
