"""Train a bundle: first the denoiser, then the encoder and both flows on what it gives."""

import logging
from pathlib import Path

import safetensors.torch
import torch
from numpy.random import Generator
from torch import Tensor, nn

from pointsec_ros.bundle import WEIGHTS_FILE, Config, find_bundle, read_config
from pointsec_ros.errors import PointSecError
from pointsec_ros.model import Model
from pointsec_ros.training.batches import Sampler, collate
from pointsec_ros.training.examples import SIMULATED, DataSet
from pointsec_ros.training.loop import lengthened, optimise
from pointsec_ros.training.losses import denoising_loss, latent_loss
from pointsec_ros.training.recipes import Recipe
from pointsec_ros.training.rehearsal import Rehearsal
from pointsec_ros.training.restoring import Teacher

_TUNING_PACE = 0.4


def train(
    recipe: Recipe,
    data: DataSet,
    checkpoints: Path,
    device: torch.device,
    rng: Generator,
    length: float = 1,
    start_from: str | None = None,
) -> Model:
    sizes = {
        name: getattr(recipe, name) for name in ("metric", "points", "code", "denoiser", "encoder")
    }
    model = Model(Config(classes=data.classes, parts=data.parts, **sizes)).to(device).eval()
    if start_from:
        _take_over_encoder(model, start_from)
    sampler = Sampler(data, model.config, device, rng)

    def denoising() -> Tensor:
        dense = recipe.metric and rng.random() < 0.35
        objects = sampler.patches(recipe.batch) if dense else sampler.batch(recipe.batch).objects
        return denoising_loss(model, objects, recipe.shaken_share)

    steps = lengthened(recipe.denoiser_steps, length)
    checkpoint = checkpoints / "denoiser.safetensors"
    if recipe.stand_ins:
        Teacher(model, data, checkpoints, length, rng).train_denoiser(steps, checkpoint)
    else:
        optimise(model.purifier.denoiser, denoising, steps, checkpoint)
    _calibrate(model, data)

    cohort, fresh = Rehearsal.split(recipe.batch, recipe.attacked_share)
    rehearsal = Rehearsal(model, cohort)

    def latent() -> Tensor:
        return latent_loss(
            model, *rehearsal.next_batch(sampler.batch(fresh)), recipe.purified_share
        )

    steps, pace = (recipe.tuning_steps, _TUNING_PACE) if start_from else (recipe.encoder_steps, 1)
    flows = nn.ModuleList([model.encoder, model.point_flow])
    optimise(flows, latent, lengthened(steps, length), checkpoints / "encoder.safetensors", pace)
    return model


def _take_over_encoder(model: Model, bundle: str) -> None:
    """The denoiser is always trained afresh. So is any layer whose size follows the classes."""
    theirs = read_config(bundle)
    if (theirs.encoder, theirs.metric) != (model.config.encoder, model.config.metric):
        raise PointSecError(f"{bundle} was not made by this recipe, so its encoder does not fit")
    own = model.state_dict()
    weights = safetensors.torch.load_file(find_bundle(bundle) / WEIGHTS_FILE)
    fitting = {
        name: value
        for name, value in weights.items()
        if not name.startswith("purifier.") and name in own and own[name].shape == value.shape
    }
    model.load_state_dict(fitting, strict=False)
    logging.getLogger(__name__).info("the encoder and flows start from %s", bundle)


def _calibrate(model: Model, data: DataSet) -> None:
    real = [example for example in data.examples if example.scene != SIMULATED]
    objects = collate(real[:: len(real) // 2000 + 1], model.config.points, model.device).objects
    model.purifier.calibrate(model.normalise(objects.points)[0], objects.distinct)
