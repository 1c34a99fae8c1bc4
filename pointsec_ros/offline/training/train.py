"""Train a bundle: first the denoiser, then the encoder and both flows on what it gives."""

from torch import Tensor, nn

from pointsec_ros.model import Model
from pointsec_ros.networks.bundle import read_config
from pointsec_ros.offline.datasets.examples import SIMULATED, DataSet
from pointsec_ros.offline.training.adversarial_tuning import AdversarialTuning, RoadAdversary
from pointsec_ros.offline.training.batches import Sampler, collate
from pointsec_ros.offline.training.loop import lengthened, optimise
from pointsec_ros.offline.training.losses import denoising_loss, latent_loss
from pointsec_ros.offline.training.restoring import Teacher
from pointsec_ros.offline.training.run import Run
from pointsec_ros.offline.training.shape_adversary import ShapeAdversary
from pointsec_ros.purify.plane_fits import PAPER

_TUNING_PACE = 0.4


def train(model: Model, data: DataSet, run: Run) -> None:
    recipe, checkpoints, length, rng = run.recipe, run.checkpoints, run.length, run.rng
    start_from, denoiser_from, device = run.start_from, run.denoiser_from, model.device
    sampler = Sampler(data, model.config, device, rng)

    def denoising() -> Tensor:
        dense = recipe.metric and rng.random() < 0.35
        objects = sampler.patches(recipe.batch) if dense else sampler.batch(recipe.batch).objects
        return denoising_loss(model, objects, recipe.shaken_share)

    steps = lengthened(recipe.denoiser_steps, length)
    checkpoint = checkpoints / "denoiser.safetensors"
    if recipe.surrogates and not denoiser_from:
        Teacher(model, data, checkpoints, length, rng).train_denoiser(steps, checkpoint)
    elif not denoiser_from:
        optimise(model.purifier.denoiser, denoising, steps, checkpoint)
    if not denoiser_from or read_config(denoiser_from).classes != data.classes:
        _calibrate(model, data)

    adversary = (RoadAdversary if recipe.attack_steps else ShapeAdversary)(model, recipe, sampler)

    def latent() -> Tensor:
        return latent_loss(model, *adversary.next_batch())

    steps, pace = (recipe.tuning_steps, _TUNING_PACE) if start_from else (recipe.encoder_steps, 1)
    flows = nn.ModuleList([model.encoder, model.point_flow])
    if not run.encoder_from:
        optimise(
            flows,
            latent,
            lengthened(steps, length),
            checkpoints / "encoder.safetensors",
            pace,
            run.minutes,
        )
    if recipe.adversarial_steps and not denoiser_from:
        AdversarialTuning(model, recipe, sampler).train_denoiser(
            lengthened(recipe.adversarial_steps, length), checkpoints / "adversarial.safetensors"
        )


def _calibrate(model: Model, data: DataSet) -> None:
    real = [example for example in data.examples if example.scene != SIMULATED] or data.examples
    objects = collate(real[:: len(real) // 2000 + 1], model.config.points, model.device).objects
    for schedule in (PAPER, model.schedule):
        schedule.calibrate(model.purifier, model.domain.normalise(objects)[0])
