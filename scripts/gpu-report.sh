#!/usr/bin/env bash
# Write the start-up check, the kernels' tests and the benchmark to a folder. Needs no ROS or network.
# Usage: [PYTHON=python3] [DEVICE=cuda] scripts/gpu-report.sh [FOLDER [INPUT]]
set -euo pipefail
cd "$(dirname "$0")/.."
[ -x .venv/bin/python ] && python=.venv/bin/python || python=python3
python=${PYTHON:-$python} device=${DEVICE:-cuda} folder=${1:-out/gpu} status=0
export PYTHONUNBUFFERED=1
mkdir -p "$folder"

# Without a GPU its tests would skip, and the report would look green.
"$python" - "$device" <<'END'
import sys, torch
if sys.argv[1] != "cpu" and not torch.cuda.is_available():
    sys.exit("Torch finds no NVIDIA GPU. DEVICE=cpu gives the same report for the CPU.")
END

# Each part runs whatever became of the last: when the check fails, the tests say which kernel did.
part() { "$python" -m "${@:2}" 2>&1 | tee "$folder/$1" || status=$?; }
part start-up.md pointsec_ros.offline.evaluation.start_up_report "$device"
part tests.txt pytest -q -o addopts=--import-mode=importlib --tb=short tests/compute \
  -k "not emulated and not nvrtc and not cuda_source and not openmp"
part bench.md pointsec_ros.cli bench ${2:+"$2"} --device "$device" --repeats 30 --json "$folder/bench.json"
exit "$status"
