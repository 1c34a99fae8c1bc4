import os
import re
import subprocess
import sys

import pytest
import torch

from pointsec_ros.compute.serial import serial_torch, thread_count


@pytest.mark.parametrize(("own", "spins"), [({}, "1000"), ({"OMP_WAIT_POLICY": "PASSIVE"}, "0")])
def test_openmp_spins_briefly_unless_the_user_chose(own, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    done = subprocess.run(
        [sys.executable, "-c", "from pointsec_ros import load_model"],
        env=environment | own | {"OMP_DISPLAY_ENV": "VERBOSE"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", done.stderr)) == {spins}


def test_torch_is_serial_for_a_while_and_the_kernels_keep_their_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with serial_torch(), serial_torch():
            assert (torch.get_num_threads(), thread_count()) == (1, 3)
        assert torch.get_num_threads() == thread_count() == 3
    finally:
        torch.set_num_threads(before)
