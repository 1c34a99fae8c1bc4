"""`train`."""

import shlex
from argparse import Namespace

import numpy as np
import torch

from pointsec_ros.clouds.staging import refuse_existing
from pointsec_ros.compute.devices import choose_device
from pointsec_ros.errors import PointSecError
from pointsec_ros.networks.bundle import WEIGHTS_FILE
from pointsec_ros.offline.datasets.examples import DataSet, in_scenes
from pointsec_ros.offline.datasets.forms import road_training_set, shape_set
from pointsec_ros.offline.evaluation.accuracy import object_table
from pointsec_ros.offline.training.classifiers import train_classifier
from pointsec_ros.offline.training.loop import lengthened
from pointsec_ros.offline.training.recipes import RECIPES, VICTIM_STEPS
from pointsec_ros.offline.training.train import train as train_model
from pointsec_ros.offline.victims.catalogue import ARCHITECTURES, Card, save_victim

_SIMULATED_SWEEPS = 2000


def train(options: Namespace) -> None:
    refuse_existing(options.output / WEIGHTS_FILE)
    is_victim, rng = options.recipe in ARCHITECTURES, np.random.default_rng(options.seed)
    sources = options.start_from, options.denoiser_from
    if any(sources) if is_victim else options.width:
        raise PointSecError("--width is for victims, --start-from and --denoiser-from for bundles")
    device = choose_device(options.device)
    if not is_victim and RECIPES[options.recipe].metric:
        simulated = lengthened(_SIMULATED_SWEEPS, options.length)
        data = road_training_set(options.data, options.skip, simulated, rng)
    else:
        data = shape_set(options.data, "train")
    held = np.array([in_scenes(example.scene, options.hold_out) for example in data.examples])
    if options.hold_out and (held.all() or not held.any()):
        scenes = ", ".join(sorted({example.scene for example in data.examples})[:40])
        raise PointSecError(f"--hold-out must name some scenes and leave some, of: {scenes}")

    torch.manual_seed(options.seed)
    card = [
        f"# {options.recipe}\n",
        f"Classes: {', '.join(data.classes)}. Trained on {(~held).sum()} objects of "
        f"`{options.data.name}`, whose terms pass to these weights.\n",
        f"    pointsec {shlex.join(options.arguments)}\n",
    ]
    if is_victim:
        _victim(options, data.only(~held), device, rng)
    else:
        recipe, checkpoints = RECIPES[options.recipe], options.output / "checkpoints"
        model = train_model(
            recipe, data.only(~held), checkpoints, device, rng, options.length, *sources
        )
        model.save(options.output)
        if held.any():
            title = "Held-out scenes, after purification (%)"
            card.append(str(object_table(title, model, data.only(held))))
    (options.output / "card.md").write_text("\n".join(card))
    print("\n".join(card))


def _victim(
    options: Namespace, data: DataSet, device: torch.device, rng: np.random.Generator
) -> None:
    width = options.width or ARCHITECTURES[options.recipe][1]
    card = Card(architecture=options.recipe, width=width, classes=data.classes)
    network, steps = card.build().to(device), lengthened(VICTIM_STEPS, options.length)
    train_classifier(network, data, steps, options.output / "checkpoints/victim.safetensors", rng)
    save_victim(network, card, options.output)
