"""Train a bundle: first the denoiser, then the encoder and both flows on what it gives."""

import logging
from pathlib import Path

import safetensors.torch
import torch
from numpy.random import Generator
from torch import Tensor, nn

from pointsec_ros.errors import PointSecError
from pointsec_ros.model import Model
from pointsec_ros.networks.bundle import WEIGHTS_FILE, Config, find_bundle, read_config
from pointsec_ros.offline.datasets.examples import SIMULATED, DataSet
from pointsec_ros.offline.training.adversarial_tuning import AdversarialTuning
from pointsec_ros.offline.training.batches import Sampler, collate
from pointsec_ros.offline.training.free_adversarial import FreeAdversary
from pointsec_ros.offline.training.loop import lengthened, optimise
from pointsec_ros.offline.training.losses import denoising_loss, latent_loss
from pointsec_ros.offline.training.recipes import Recipe
from pointsec_ros.offline.training.restoring import Teacher
from pointsec_ros.purify.plane_fits import PAPER

_TUNING_PACE = 0.4


def train(
    recipe: Recipe,
    data: DataSet,
    checkpoints: Path,
    device: torch.device,
    rng: Generator,
    length: float = 1,
    start_from: str | None = None,
    denoiser_from: str | None = None,
) -> Model:
    sizes = {
        name: getattr(recipe, name) for name in ("metric", "points", "code", "denoiser", "encoder")
    }
    if denoiser_from:
        if (theirs := read_config(denoiser_from)).metric != recipe.metric:
            raise PointSecError(f"{denoiser_from} purifies another kind of object than this recipe")
        own = {"depth_schedules": recipe.denoiser.depth_schedules}
        sizes["denoiser"] = theirs.denoiser.model_copy(update=own)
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
    if denoiser_from:
        model.load_state_dict(_weights(denoiser_from, of_purifier=True), strict=False)
    elif recipe.surrogates:
        Teacher(model, data, checkpoints, length, rng).train_denoiser(steps, checkpoint)
    else:
        optimise(model.purifier.denoiser, denoising, steps, checkpoint)
    _calibrate(model, data)

    cohort, fresh = FreeAdversary.split(recipe.batch, recipe.attacked_share)
    adversary = FreeAdversary(model, cohort)

    def latent() -> Tensor:
        return latent_loss(
            model, *adversary.next_batch(sampler.batch(fresh)), recipe.purified_share
        )

    steps, pace = (recipe.tuning_steps, _TUNING_PACE) if start_from else (recipe.encoder_steps, 1)
    flows = nn.ModuleList([model.encoder, model.point_flow])
    optimise(flows, latent, lengthened(steps, length), checkpoints / "encoder.safetensors", pace)
    if recipe.adversarial_steps and not denoiser_from:
        AdversarialTuning(model, recipe, sampler).train_denoiser(
            lengthened(recipe.adversarial_steps, length), checkpoints / "adversarial.safetensors"
        )
    return model


def _take_over_encoder(model: Model, bundle: str) -> None:
    """Any layer whose size follows the classes is trained afresh."""
    theirs = read_config(bundle)
    if (theirs.encoder, theirs.metric) != (model.config.encoder, model.config.metric):
        raise PointSecError(f"{bundle} was not made by this recipe, so its encoder does not fit")
    own, weights = model.state_dict(), _weights(bundle, of_purifier=False)
    fitting = {n: value for n, value in weights.items() if n in own and own[n].shape == value.shape}
    model.load_state_dict(fitting, strict=False)
    logging.getLogger(__name__).info("the encoder and flows start from %s", bundle)


def _weights(bundle: str, *, of_purifier: bool) -> dict[str, Tensor]:
    weights = safetensors.torch.load_file(find_bundle(bundle) / WEIGHTS_FILE)
    return {n: value for n, value in weights.items() if n.startswith("purifier.") == of_purifier}


def _calibrate(model: Model, data: DataSet) -> None:
    real = [example for example in data.examples if example.scene != SIMULATED]
    objects = collate(real[:: len(real) // 2000 + 1], model.config.points, model.device).objects
    for schedule in (PAPER, model.schedule):
        schedule.calibrate(model.purifier, model.domain.normalise(objects)[0])
