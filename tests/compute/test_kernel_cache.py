import subprocess
import sys

KERNEL = """
import numba
from pointsec_ros.compute.kernel_cache import provide_cache
from constants import ANSWER

provide_cache(__file__)

@numba.njit(cache=True)
def answer():
    return ANSWER

print(answer(), len(answer.stats.cache_hits))
"""


def test_a_kernel_is_kept_until_any_file_beside_it_changes(tmp_path):
    def start(answer):
        (tmp_path / "constants.py").write_text(f"ANSWER = {answer}")
        command = [sys.executable, "-B", tmp_path / "kernel.py"]
        return subprocess.check_output(command, text=True, timeout=120).split()

    (tmp_path / "kernel.py").write_text(KERNEL)
    assert [start(1), start(1), start(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
