"""How often a model names an object's class."""

from collections.abc import Iterator

import numpy as np
import torch

from pointsec_ros.arrays import Ints
from pointsec_ros.latent.recognition import Recognition
from pointsec_ros.model import Model
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.offline.training.batches import Batch, collate

_BATCH = 128


def recognitions(
    model: Model, data: DataSet, *, purify: bool = True
) -> Iterator[tuple[Batch, Recognition]]:
    for first in range(0, len(data.examples), _BATCH):
        batch = collate(data.examples[first : first + _BATCH], model.config.points, model.device)
        with torch.inference_mode():
            seen = model.recognise(batch.objects, purify=purify)
        yield batch, seen


def accuracies(said: Ints, true: Ints) -> dict[str, Cell]:
    recalls = [np.mean(said[true == label] == label) for label in np.unique(true)]
    return {"overall": percent(np.mean(said == true)), "class mean": percent(np.mean(recalls))}


def object_table(title: str, model: Model, data: DataSet, draws: int = 5) -> Table:
    """After purification, averaged over draws of its noise."""
    said = np.concatenate(
        [seen.classes.cpu().numpy() for _ in range(draws) for _, seen in recognitions(model, data)]
    )
    true = np.tile(data.labels, draws)
    rows: list[dict[str, Cell]] = [
        {
            "class": data.classes[label],
            "objects": int((data.labels == label).sum()),
            "accuracy": percent(np.mean(said[true == label] == label)),
        }
        for label in (np.unique(true) if len(data.classes) <= 10 else ())
    ]
    totals = accuracies(said, true).items()
    rows += [
        {"class": name, "objects": len(data.labels), "accuracy": value} for name, value in totals
    ]
    return Table(title, rows)
