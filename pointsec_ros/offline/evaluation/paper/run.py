"""All of the paper's results for one bundle and its data set."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pointsec_ros.latent.rotation import RotationKey
from pointsec_ros.model import Model
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.evaluation.paper import privacy, recognition
from pointsec_ros.offline.evaluation.paper.encoded import Encoded, encode
from pointsec_ros.offline.evaluation.tables import Table

_MOST_TRAINING_SHAPES = 3000


def paper_tables(
    model: Model, training: DataSet, testing: DataSet, picture: Path | None
) -> Iterator[Table]:
    rng = np.random.default_rng(0)
    key, share = RotationKey.random(rng), _MOST_TRAINING_SHAPES / len(training.examples)
    train = encode(model, training.only(rng.random(len(training.examples)) < share))
    test, purified = encode(model, testing), encode(model, testing, purify=True)
    if testing.parts:
        yield recognition.part_table(model.classes, train, test, purified, key)
    else:
        yield recognition.class_table(train, test, purified, key)
        yield privacy.noise_table(model, test, key, rng)
    restored = privacy.restorations(model.point_flow, test, key, rng)
    yield privacy.restoring_table(restored, test)
    ablation = privacy.angular_ablation(train, test)
    yield privacy.angular_table(ablation, test)
    weights = (*model.encoder.state_dict().values(), *model.point_flow.state_dict().values())
    size = sum(tensor.nbytes for tensor in weights) / 1e6
    yield Table("Size of the encoder and flows (MB)", [{"PointSec": size, "paper": "120"}])
    if picture:
        _draw(picture, test, key, ablation | restored)


def _draw(path: Path, test: Encoded, key: RotationKey, clouds: privacy.Clouds) -> None:
    """Figures 5 to 8: the mixture, and one shape at every step."""
    components, latent = privacy.some(test.components), privacy.some(test.latent)
    steps = {
        "original": privacy.some(test.points),
        "latent": latent,
        "latent, rotated": key.protect(latent, components),
    } | clouds
    panels = {name: (points[0], components[0]) for name, points in steps.items()}
    panels["the mixture, masked"] = (
        np.concatenate(test.masked()[::8, :40]),
        test.components[::8, :40].ravel(),
    )
    figure = Figure((12, 9), layout="constrained")
    for index, (name, (points, colours)) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(3, 4, index, projection="3d", title=name)
        axes.scatter(*points.T, c=colours % 20, s=2, cmap="tab20", vmin=0, vmax=19)
        axes.set(aspect="equal", xticks=[], yticks=[], zticks=[])
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)
