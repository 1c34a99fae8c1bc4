"""A short, seeded run of what the fuzzer runs for minutes."""

import random

import pytest

from tests.fuzz.targets import SEEDS


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
def test_each_seed_and_some_damage_to_it(target):
    rng = random.Random(0)
    for seed in SEEDS[target]():
        target(seed)
        for _ in range(4):
            at = rng.randrange(len(seed) + 1)
            target(seed[:at] + rng.randbytes(2) + seed[at + 2 :])
