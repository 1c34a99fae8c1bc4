"""`train`."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import torch

from pointsec_ros.clouds.staging import refuse_existing
from pointsec_ros.compute.devices import choose_device
from pointsec_ros.errors import PointSecError
from pointsec_ros.model import Model
from pointsec_ros.networks.bundle import WEIGHTS_FILE, find_bundle
from pointsec_ros.offline.datasets.examples import DataSet, in_scenes
from pointsec_ros.offline.datasets.forms import RoadData, shape_file, shape_set
from pointsec_ros.offline.evaluation.accuracy import object_table
from pointsec_ros.offline.evaluation.road import sweep_tables
from pointsec_ros.offline.evaluation.tables import Table
from pointsec_ros.offline.training.classifiers import train_classifier
from pointsec_ros.offline.training.loop import lengthened
from pointsec_ros.offline.training.provenance import CARD_FILE, card, claim_checkpoints, fingerprint
from pointsec_ros.offline.training.recipes import RECIPES, VICTIM_STEPS
from pointsec_ros.offline.training.road import train_road
from pointsec_ros.offline.training.run import Run
from pointsec_ros.offline.training.train import train as train_model
from pointsec_ros.offline.victims.catalogue import ARCHITECTURES, Card, save_victim
from pointsec_ros.pipeline import Perceiver

_Trained = tuple[tuple[str, ...], list[Table]]  # the classes, and the held-out figures
_SIMULATOR = Path("simulator")  # in place of DATA
_RESUMED_ALIKE = ("recipe", "hold_out", "skip", "length", "minutes", "width", "seed")


def train(options: Namespace) -> None:
    refuse_existing(options.output / WEIGHTS_FILE)
    sources = (
        options.start_from,
        options.denoiser_from,
        options.segmenter_from,
        options.encoder_from,
    )
    recipe, rng = RECIPES.get(options.recipe), np.random.default_rng(options.seed)
    if options.width if recipe else any(sources) or options.minutes:
        raise PointSecError(
            "--width is for victims, and --minutes and the options that name a bundle for bundles"
        )
    device, checkpoints = choose_device(options.device), options.output / "checkpoints"
    root = None if options.data == _SIMULATOR and not _SIMULATOR.exists() else options.data
    settings = {name: getattr(options, name) for name in _RESUMED_ALIKE}
    settings["bundles"] = [s and fingerprint([find_bundle(s) / WEIGHTS_FILE]) for s in sources]
    settings["data"] = root and fingerprint(_data_files(root, options.output))
    claim_checkpoints(checkpoints, settings)
    torch.manual_seed(options.seed)

    if recipe:
        run = Run(recipe.on(device), checkpoints, rng, options.length, *sources, options.minutes)
        classes, tables = (_roads if recipe.metric else _shapes)(options, root, run, device)
    else:
        classes, tables = _victim(options, device, rng), []
    text = card(options.recipe, classes, options.arguments, root, filter(None, sources), tables)
    (options.output / CARD_FILE).write_text(text)
    print(text)


def _roads(options: Namespace, root: Path | None, run: Run, device: torch.device) -> _Trained:
    data = RoadData(root, options.skip, options.hold_out)
    if options.hold_out:
        _check_held(options.hold_out, data.scenes())
    model = run.first_model(data.classes, (), device)
    train_road(model, data, run)
    tables = _saved(model, options.output, data.objects(held=True))
    if options.hold_out:
        tables += sweep_tables(Perceiver(options.output, options.device), data.sweeps(held=True))
    return data.classes, tables


def _shapes(options: Namespace, _root: Path | None, run: Run, device: torch.device) -> _Trained:
    shapes, held = _split_shapes(options)
    model = run.first_model(shapes.classes, shapes.parts, device)
    train_model(model, shapes, run)
    return shapes.classes, _saved(model, options.output, held)


def _saved(model: Model, output: Path, held: DataSet) -> list[Table]:
    model.save(output)
    title = "Held-out scenes, after purification (%)"
    return [object_table(title, model, held)] if held.examples else []


def _split_shapes(options: Namespace) -> tuple[DataSet, DataSet]:
    """Those to train on, and those that are held out."""
    shapes = shape_set(options.data, "train")
    shapes = shapes.only(not in_scenes(e.scene, options.skip) for e in shapes.examples)
    _check_held(options.hold_out, {example.scene for example in shapes.examples})
    is_held = np.array([in_scenes(e.scene, options.hold_out) for e in shapes.examples])
    return shapes.only(~is_held), shapes.only(is_held)


def _data_files(data: Path, output: Path) -> list[Path]:
    if data.is_dir():
        own = output.resolve()
        return [p for p in data.resolve().rglob("*") if p.is_file() and own not in p.parents]
    return [shape_file(data, "train")] if data.suffix == ".npz" else [data]


def _check_held(hold_out: list[str], scenes: set[str]) -> None:
    if not scenes:
        raise PointSecError("nothing is left to train on")
    if hold_out and len({in_scenes(scene, hold_out) for scene in scenes}) < 2:
        named = ", ".join(sorted(scenes)[:40])
        raise PointSecError(f"--hold-out must name some scenes and leave some, of: {named}")


def _victim(options: Namespace, device: torch.device, rng: np.random.Generator) -> tuple[str, ...]:
    data, width = _split_shapes(options)[0], options.width or ARCHITECTURES[options.recipe][1]
    card = Card(architecture=options.recipe, width=width, classes=data.classes)
    network, steps = card.build().to(device), lengthened(VICTIM_STEPS, options.length)
    train_classifier(network, data, steps, options.output / "checkpoints/victim.safetensors", rng)
    save_victim(network, card, options.output)
    return data.classes
