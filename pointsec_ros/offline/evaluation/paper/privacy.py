"""Table 1 and figures 5 and 7: how unlike its original a cloud becomes, and what restores it."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from numpy.random import Generator
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pointsec_ros.arrays import Floats
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.mask import mask, unmask
from pointsec_ros.latent.rotation import RotationKey
from pointsec_ros.model import Model
from pointsec_ros.offline.datasets.examples import DataSet, Example
from pointsec_ros.offline.evaluation.accuracy import accuracies, recognitions
from pointsec_ros.offline.evaluation.paper.encoded import Encoded
from pointsec_ros.offline.evaluation.tables import Cell, Table
from pointsec_ros.offline.training.loop import optimise
from pointsec_ros.offline.training.losses import ANGULAR_WEIGHT, point_flow_loss

Clouds = dict[str, Floats]
_COMPARED = 100  # shapes
_MATCHED = 256  # the points of each that the earth mover's distance takes
# On ModelNet10: Chamfer, earth mover's, overall accuracy.
_PUBLISHED = {
    "original": "0, 0, 93.2",
    "Laplace, epsilon 10": "0.070, 0.046, 46.7",
    "Laplace, epsilon 5": "0.104, 0.073, 16.1",
    "Laplace, epsilon 1": "0.432, 0.402, 11.8",
    "Laplace, epsilon 0.5": "1.027, 1.000, 11.1",
    "rotation": "1.174, 1.030, 10.6",
}


def some(array: np.ndarray) -> np.ndarray:
    return array[:: max(1, len(array) // _COMPARED)]


def distances(clouds: Floats, originals: Floats) -> dict[str, Cell]:
    """Both as mean Euclidean distances; Chamfer's is averaged over its two directions."""
    chamfer, moved = [], []
    for one, other in zip(clouds, originals, strict=True):
        chamfer += [KDTree(a).query(b)[0].mean() for a, b in ((one, other), (other, one))]
        costs = cdist(one[:_MATCHED], other[:_MATCHED])
        moved.append(costs[linear_sum_assignment(costs)].mean())
    return {"Chamfer": float(np.mean(chamfer)), "earth mover's": float(np.mean(moved))}


def _variants(test: Encoded, key: RotationKey, rng: Generator) -> Iterator[tuple[str, Floats]]:
    yield "original", test.points
    for epsilon in (10, 5, 1, 0.5):
        yield (
            f"Laplace, epsilon {epsilon}",
            test.points + rng.laplace(0, 1 / epsilon, test.points.shape),
        )
    for name, latent in (
        ("rotation", key.protect(test.latent, test.components)),
        ("mask", test.masked()),
    ):
        yield name, latent - latent.mean(1, keepdims=True)  # or the mixture's mean would count


def noise_table(model: Model, test: Encoded, key: RotationKey, rng: Generator) -> Table:
    table = Table("Unlikeness to the original, and a plain classifier's accuracy (%)")
    for name, clouds in _variants(test, key, rng):
        data = DataSet(model.config.classes, [Example(xyz, 0) for xyz in clouds])
        said = np.concatenate([s.classes.cpu() for _, s in recognitions(model, data, purify=False)])
        row = {
            "clouds": name,
            **distances(some(clouds), some(test.points)),
            **accuracies(said, test.labels),
        }
        table.rows.append(row | {"paper, ModelNet10": _PUBLISHED.get(name)})
    return table


@torch.no_grad()
def restorations(flow: PointFlow, test: Encoded, key: RotationKey, rng: Generator) -> Clouds:
    components, codes = some(test.components), torch.tensor(some(test.codes)).to(flow.from_x)
    wrong, rotated = RotationKey.random(rng), key.protect(some(test.latent), components)
    keys = {
        "wrong Rc, wrong Rp": wrong,
        "right Rc, wrong Rp": RotationKey(wrong.points, key.centres),
        "wrong Rc, right Rp": RotationKey(key.points, wrong.centres),
        "right Rc, right Rp": key,
    }
    found = {n: k.restore(rotated, components) - test.means[components] for n, k in keys.items()}
    symbols, ranges = mask(some(test.residuals), secret := rng.bytes(32))
    found["mask, wrong key"] = unmask(symbols, ranges, rng.bytes(32))
    found["mask, right key"] = unmask(symbols, ranges, secret)
    return {
        n: flow.inverse(torch.tensor(z).to(codes), codes).cpu().numpy() for n, z in found.items()
    }


def restoring_table(restored: Clouds, test: Encoded) -> Table:
    table = Table("Restoring, in units of the shape's radius")
    for name, clouds in restored.items():
        worst = float(np.linalg.norm(clouds - some(test.points), axis=2).max())
        table.rows.append(
            {"key": name, **distances(clouds, some(test.points)), "worst point": worst}
        )
    return table


def angular_ablation(train: Encoded, test: Encoded, steps: int = 800) -> Clouds:
    """The latent residuals of two fresh point flows, trained on the same codes."""
    points, codes = torch.tensor(train.points[:, :64]), torch.tensor(train.codes)
    found = {}
    for name, weight in (
        ("without the angular loss", 0.0),
        ("with the angular loss", ANGULAR_WEIGHT),
    ):
        torch.manual_seed(0)
        flow = PointFlow(codes.shape[1])

        def loss(flow: PointFlow = flow, weight: float = weight) -> torch.Tensor:
            rows = torch.randint(len(codes), (64,))
            return point_flow_loss(flow, points[rows], codes[rows], weight)

        with TemporaryDirectory() as folder:
            optimise(flow, loss, steps, Path(folder, "ablation"))
        found[name] = (
            flow(*map(torch.tensor, (some(test.points), some(test.codes))))[0].detach().numpy()
        )
    return found


def angular_table(latents: Clouds, test: Encoded) -> Table:
    table, points = Table("The point flow's likeness to its input"), some(test.points)
    for name, latent in latents.items():
        lengths = np.linalg.norm(latent, axis=2) * np.linalg.norm(points, axis=2) + 1e-9
        cosine = float(((latent * points).sum(2) / lengths).mean())
        table.rows.append({"flow": name, "mean cosine": cosine, **distances(latent, points)})
    return table
