"""Train a bundle: first the denoiser, then the encoder and both flows on what it gives."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pointsec_ros.bundle import Config
from pointsec_ros.model import Model
from pointsec_ros.training.batches import Sampler, collate
from pointsec_ros.training.examples import SIMULATED, DataSet
from pointsec_ros.training.loop import optimise
from pointsec_ros.training.losses import denoising_loss, latent_loss
from pointsec_ros.training.recipes import Recipe


def train(
    recipe: Recipe,
    data: DataSet,
    checkpoints: Path,
    device: torch.device,
    seed: int,
) -> Model:
    torch.manual_seed(seed)
    config = Config(
        classes=data.classes,
        parts=data.parts,
        metric=recipe.metric,
        points=recipe.points,
        code=recipe.code,
        denoiser=recipe.denoiser,
        encoder=recipe.encoder,
    )
    model = Model(config).to(device).eval()
    sampler = Sampler(data, config, device, np.random.default_rng(seed))
    checkpoints.mkdir(parents=True, exist_ok=True)

    def denoising() -> Tensor:
        dense = recipe.metric and sampler.rng.random() < 0.35
        objects = sampler.patches(recipe.batch) if dense else sampler.batch(recipe.batch).objects
        return denoising_loss(model, objects, recipe.shaken_share)

    def latent() -> Tensor:
        return latent_loss(model, sampler.batch(recipe.batch), recipe.purified_share)

    denoiser, flows = model.purifier.denoiser, nn.ModuleList([model.encoder, model.point_flow])
    optimise(denoiser, denoising, recipe.denoiser_steps, checkpoints / "denoiser.safetensors")
    _calibrate(model, data)
    optimise(flows, latent, recipe.encoder_steps, checkpoints / "encoder.safetensors")
    return model


def _calibrate(model: Model, data: DataSet) -> None:
    real = [example for example in data.examples if example.scene != SIMULATED]
    objects = collate(real[:: len(real) // 2000 + 1], model.config.points, model.device).objects
    model.purifier.calibrate(model.normalise(objects.points)[0], objects.distinct)
