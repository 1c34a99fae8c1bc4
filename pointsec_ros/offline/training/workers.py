"""Spare cores make the training data, so that a GPU does not wait for it."""

import os
from collections.abc import Callable, Iterator
from typing import TypeVar
from unittest.mock import patch

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import DataLoader, IterableDataset

_Item = TypeVar("_Item")
Source = Callable[[Generator], Iterator[_Item]]  # endless
_MOST_WORKERS = 12  # each keeps its own copy of the sweeps
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class _Seeded(IterableDataset[_Item]):
    def __init__(self, source: Source[_Item]) -> None:
        self._source = source

    def __iter__(self) -> Iterator[_Item]:
        return self._source(np.random.default_rng(torch.initial_seed()))  # each worker's differs


def worker_count(device: torch.device) -> int:
    """None beside a network that trains on the CPU, which needs the cores itself."""
    return 0 if device.type == "cpu" else min(torch.get_num_threads() - 1, _MOST_WORKERS)


def supplied(source: Source[_Item], rng: Generator, workers: int) -> Iterator[_Item]:
    """The items of `source`, of which each worker runs its own. They end with the iterator."""
    if not workers:
        return source(rng)
    seeds = torch.Generator().manual_seed(int(rng.integers(1 << 62)))
    # A fork would inherit OpenMP's threads in a state that Numba refuses.
    loader = DataLoader(
        _Seeded(source), None, num_workers=workers, multiprocessing_context="spawn", generator=seeds
    )
    with patch.dict(os.environ, _ONE_THREAD):
        return iter(loader)
