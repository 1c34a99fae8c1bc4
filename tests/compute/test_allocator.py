import psutil
import torch

from pointsec_ros.compute.allocator import release_start_up_memory


def test_releasing_what_the_start_needed_frees_memory_and_changes_no_result(perceiver, sweeps):
    def read():
        return perceiver(sweeps[0]).point_object.tolist(), torch.ones(9).sum()

    expected, before = read(), psutil.Process().memory_info().rss
    release_start_up_memory()
    assert psutil.Process().memory_info().rss < before - 50e6
    assert read() == expected
