"""`train`."""

import shlex
from argparse import Namespace
from dataclasses import replace

import numpy as np

from pointsec_ros.bundle import WEIGHTS_FILE
from pointsec_ros.devices import choose_device
from pointsec_ros.errors import PointSecError
from pointsec_ros.evaluation.accuracy import object_table
from pointsec_ros.staging import refuse_existing
from pointsec_ros.training.datasets import road_training_set, shape_set
from pointsec_ros.training.examples import in_scenes
from pointsec_ros.training.recipes import RECIPES
from pointsec_ros.training.train import train as train_model

_SIMULATED_SWEEPS = 2000


def train(options: Namespace) -> None:
    refuse_existing(options.output / WEIGHTS_FILE)
    recipe, device = RECIPES[options.recipe], choose_device(options.device)
    recipe = replace(
        recipe,
        denoiser_steps=max(1, round(recipe.denoiser_steps * options.length)),
        encoder_steps=max(1, round(recipe.encoder_steps * options.length)),
    )
    if recipe.metric:
        simulated, rng = (
            round(_SIMULATED_SWEEPS * options.length),
            np.random.default_rng(options.seed),
        )
        data = road_training_set(options.data, options.skip, simulated, rng)
    else:
        data = shape_set(options.data, "train")
    held = np.array([in_scenes(example.scene, options.hold_out) for example in data.examples])
    if options.hold_out and (held.all() or not held.any()):
        scenes = ", ".join(sorted({example.scene for example in data.examples})[:40])
        raise PointSecError(f"--hold-out must name some scenes and leave some, of: {scenes}")

    checkpoints = options.output / "checkpoints"
    model = train_model(recipe, data.only(~held), checkpoints, device, options.seed)
    model.save(options.output)
    card = [
        f"# A {options.recipe} bundle\n",
        f"Classes: {', '.join(data.classes)}. Trained on {(~held).sum()} objects of "
        f"`{options.data.name}`, whose terms pass to these weights.\n",
        f"    pointsec {shlex.join(options.arguments)}\n",
    ]
    if held.any():
        card.append(
            str(object_table("Held-out scenes, after purification (%)", model, data.only(held)))
        )
    (options.output / "card.md").write_text("\n".join(card))
    print("\n".join(card))
