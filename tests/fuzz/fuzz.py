"""python tests/fuzz/fuzz.py TARGET [-max_total_time=600]. Needs `pip install atheris`.

The targets are layout, envelope, proof, part, order, bag and metadata.
"""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

# First, so not instrumented: Numba could not compile it, and atheris never frees compared arrays.
import pointsec_ros.compute.kernels
import pointsec_ros.scene.mount  # noqa: F401

with atheris.instrument_imports(include=["pointsec_ros", "rosbags", "mcap"]):
    import targets

logging.disable()
target = getattr(targets, sys.argv[1])
with TemporaryDirectory() as corpus:
    for index, seed in enumerate(targets.SEEDS[target]()):
        Path(corpus, str(index)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], target)
    atheris.Fuzz()
