"""python tests/fuzz/fuzz.py layout|envelope [-max_total_time=600]. Needs `pip install atheris`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

import pointsec_ros.kernels  # noqa: F401  (first, since Numba cannot compile instrumented code)

with atheris.instrument_imports(include=["pointsec_ros", "rosbags"]):
    import targets

target = getattr(targets, sys.argv[1])
with TemporaryDirectory() as corpus:
    for index, seed in enumerate(targets.seeds(target)):
        Path(corpus, str(index)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], target)
    atheris.Fuzz()
