"""Tables 2 and 3: what can still be read from protected clouds."""

from collections.abc import Iterator

import numpy as np

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.latent.mixture import nearest_component
from pointsec_ros.latent.rotation import RotationKey
from pointsec_ros.offline.evaluation import learners
from pointsec_ros.offline.evaluation.accuracy import accuracies
from pointsec_ros.offline.evaluation.paper.encoded import Encoded
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent

# By number of classes: overall and class mean on plain clouds, then on protected ones.
_PUBLISHED_CLASSES = {
    10: ("ModelNet10", "93.17, 92.28", "92.28, 90.17"),
    40: ("ModelNet40", "90.36, 86.60", "89.68, 86.73"),
    15: ("ScanObjectNN", "85.54, 82.11", "81.07, 78.11"),
}
# ShapeNet part's mean, then its categories in alphabetical order.
_PUBLISHED_PARTS = {
    "plain": "89.2 87.2 90.9 70.5 85.3 91.3 74.5 93.7 89.2 86.4 93.4 77.4 96.3 92.6 73.3 90.7 89.7",
    "protected": "87.3 86.2 92.0 83.5 83.2 88.1 77.2 90.4 "
    "92.3 82.5 87.6 72.0 90.6 90.2 82.2 88.8 89.2",
}


def _readings(
    train: Encoded, test: Encoded, purified: Encoded, key: RotationKey, *, by_point: bool
) -> Iterator[tuple[str, Ints]]:
    """What each way of reading says of each point, or of each cloud from its mean."""

    def rows(latent: Floats) -> Floats:
        return latent if by_point else latent.mean(1, keepdims=True)

    def learnt(seen: Floats, asked: Floats) -> Ints:
        inputs = rows(seen)[:, :64]
        predict = learners.fit(
            np.concatenate(inputs), train.parts[:, : inputs.shape[1]].ravel(), 3000
        )
        return predict(np.concatenate(rows(asked))).reshape(len(asked), -1)

    count, masked = len(test.means), test.masked()
    rotated = key.protect(test.latent, test.components)
    yield "plain", test.components[:, : None if by_point else 1]
    yield "mask, nearest mean", nearest_component(rows(masked), count)
    yield "mask, MLP", learnt(train.masked(), masked)
    yield "rotation, nearest mean", nearest_component(rows(rotated) @ key.centres.T, count)
    yield "rotation, MLP", learnt(key.protect(train.latent, train.components), rotated)
    yield "purified, mask, nearest mean", nearest_component(rows(purified.masked()), count)


def class_table(train: Encoded, test: Encoded, purified: Encoded, key: RotationKey) -> Table:
    table = Table(f"Classes of {len(test.labels)} test shapes (%)")
    for name, said in _readings(train, test, purified, key, by_point=False):
        row: dict[str, Cell] = {"clouds": name, **accuracies(said[:, 0], test.labels)}
        if (published := _PUBLISHED_CLASSES.get(len(test.means))) and name in (
            "plain",
            "rotation, MLP",
        ):
            row[f"paper, {published[0]}"] = published[1 if name == "plain" else 2]
        table.rows.append(row)
    return table


def part_table(
    names: list[str], train: Encoded, test: Encoded, purified: Encoded, key: RotationKey
) -> Table:
    groups = {"all": test.labels >= 0} | {name: test.labels == i for i, name in enumerate(names)}
    rows: list[dict[str, Cell]] = [
        {"category": n, "shapes": int(g.sum())} for n, g in groups.items()
    ]
    for name, said in _readings(train, test, purified, key, by_point=True):
        right = said == (purified if name.startswith("purified") else test).parts
        for row, group in zip(rows, groups.values(), strict=True):
            row[name] = percent(right[group].sum(), right[group].size)
    for name, figures in _PUBLISHED_PARTS.items():
        if len(figures.split()) == len(rows):
            for row, figure in zip(rows, figures.split(), strict=True):
                row[f"paper, {name}"] = figure
    return Table("Parts, per point, with the category not given (%)", rows)
