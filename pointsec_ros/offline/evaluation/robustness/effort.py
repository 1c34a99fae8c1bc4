"""How long each attack and baseline searches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    adv3d: tuple[int, int] = (10, 200)  # rounds of bisection, and steps in each
    knn: tuple[int, float] = (1000, 0.001)  # steps, and Adam's rate
    pgd: int = 50
    advpc: int = 1000
    aof: int = 400
    drop: int = 40  # rounds
    add: tuple[int, int] = (10, 500)
    bpda: int = 100
    eot: tuple[int, int, float] = (100, 10, 0.007)  # steps, draws in each, and the stride
    spsa: tuple[int, int, float] = (100, 128, 0.007)  # steps, pairs in each, and the stride
    if_defense: tuple[int, float] = (200, 0.001)
    helpers: float = 10  # scales the training of the baselines' networks
    road: tuple[int, int] = (60, 4)  # steps, and draws of the noise in each
    road_sweeps: int = 1000  # at most
    road_curve_stride: int = 1  # the curve over budgets thins them by this much


EFFORTS = {
    "paper": Effort(),
    "quick": Effort(
        adv3d=(3, 20),
        knn=(60, 0.004),
        advpc=18,
        aof=20,
        add=(1, 50),
        eot=(30, 4, 0.012),
        spsa=(16, 12, 0.015),
        if_defense=(20, 0.004),
        helpers=1,
        road=(12, 2),
        road_sweeps=20,
        road_curve_stride=4,
    ),
    # Only shows that everything runs.
    "smoke": Effort(
        (2, 3),
        (3, 0.01),
        3,
        3,
        3,
        2,
        (2, 2),
        2,
        (1, 2, 0.02),
        (1, 1, 0.02),
        (2, 0.005),
        0.002,
        (1, 2),
        1,
    ),
}
