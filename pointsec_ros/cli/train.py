"""`train`."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import torch

from pointsec_ros.clouds.staging import refuse_existing
from pointsec_ros.compute.devices import choose_device
from pointsec_ros.errors import PointSecError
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
    if options.width if recipe else any(sources):
        raise PointSecError(
            "--width is for victims, and the options that name a bundle for bundles"
        )
    device, checkpoints = choose_device(options.device), options.output / "checkpoints"
    root = None if options.data == _SIMULATOR and not _SIMULATOR.exists() else options.data
    settings = {name: getattr(options, name) for name in _RESUMED_ALIKE}
    settings["bundles"] = [s and fingerprint([find_bundle(s) / WEIGHTS_FILE]) for s in sources]
    settings["data"] = root and fingerprint(_data_files(root, options.output))
    claim_checkpoints(checkpoints, settings)
    torch.manual_seed(options.seed)

    if recipe and recipe.metric:
        road = RoadData(root, options.skip, options.hold_out)
        held = road.objects(held=True)
        if options.hold_out:
            whole = RoadData(root, options.skip)
            scenes = {example.scene for example in whole.objects().examples}
            _check_held(options.hold_out, scenes | {sweep.scene for sweep in whole.sweeps()})
    else:
        shapes = shape_set(options.data, "train")
        shapes = shapes.only(not in_scenes(e.scene, options.skip) for e in shapes.examples)
        _check_held(options.hold_out, {example.scene for example in shapes.examples})
        is_held = np.array([in_scenes(e.scene, options.hold_out) for e in shapes.examples])
        shapes, held = shapes.only(~is_held), shapes.only(is_held)

    tables: list[Table] = []
    if recipe:
        run = Run(
            recipe.on(device), checkpoints, rng, options.length, *sources, minutes=options.minutes
        )
        model = run.first_model(held.classes, held.parts, device)
        train_road(model, road, run) if recipe.metric else train_model(model, shapes, run)
        model.save(options.output)
        if held.examples:
            tables.append(object_table("Held-out scenes, after purification (%)", model, held))
        if recipe.metric and options.hold_out:
            perceive = Perceiver(options.output, options.device)
            tables += sweep_tables(perceive, road.sweeps(held=True))
    else:
        _victim(options, shapes, device, rng)
    text = card(
        options.recipe, held.classes, options.arguments, root, filter(None, sources), tables
    )
    (options.output / CARD_FILE).write_text(text)
    print(text)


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


def _victim(
    options: Namespace, data: DataSet, device: torch.device, rng: np.random.Generator
) -> None:
    width = options.width or ARCHITECTURES[options.recipe][1]
    card = Card(architecture=options.recipe, width=width, classes=data.classes)
    network, steps = card.build().to(device), lengthened(VICTIM_STEPS, options.length)
    train_classifier(network, data, steps, options.output / "checkpoints/victim.safetensors", rng)
    save_victim(network, card, options.output)
