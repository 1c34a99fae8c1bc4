"""What the denoiser, and then the encoder and flows, are trained to do."""

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.latent.flows import PointFlow, gaussian_nll
from pointsec_ros.model import Model, Purify
from pointsec_ros.networks.bundle import DEPTHS
from pointsec_ros.offline.training.batches import Batch
from pointsec_ros.scene.objects import Objects, in_unit_ball

SHAPE_WEIGHT, POINT_WEIGHT, ANGULAR_WEIGHT = 0.3, 0.1, 0.1


def denoising_loss(model: Model, objects: Objects, shaken_share: float) -> Tensor:
    """The error that is left, in units of the added noise.

    Some objects come shaken, as attacked ones do, by an amount that the denoiser is not told.
    """
    clean = model.domain.normalise(objects)[0].points
    depth = torch.randint(1, max(DEPTHS) + 1, (len(clean),), device=clean.device)
    sigma = model.purifier.sigmas[depth]
    shaking = torch.rand_like(sigma) * (torch.rand_like(sigma) < shaken_share)
    spread = sigma * (1 + shaking**2).sqrt()
    packing = Packing(objects.distinct, clean.shape[1])
    noisy = packing.pack(clean + torch.randn_like(clean) * spread[:, None, None])
    restored = model.purifier.denoiser(noisy, packing, packing.spread(sigma))
    return ((restored - packing.pack(clean)) / packing.spread(spread)[:, None]).square().mean()


def latent_loss(model: Model, batch: Batch, purify: Purify) -> Tensor:
    """PointFlowGMM's three losses, and a cross-entropy that sharpens the mixture's borders."""
    points, encoding = model.forward(batch.objects, purify)
    loss = functional.cross_entropy(encoding.class_scores, batch.labels, label_smoothing=0.1)
    if encoding.part_scores is not None and batch.parts is not None:
        scores, parts = encoding.part_scores.flatten(0, 1), batch.parts.flatten()
        loss = loss + 3 * functional.cross_entropy(scores, parts, label_smoothing=0.05)
    residuals = encoding.codes - model.encoder.means[batch.labels]
    loss = loss + SHAPE_WEIGHT * gaussian_nll(residuals, encoding.log_determinant)
    unit = in_unit_ball(points.detach())[:, :64]  # any prefix covers the object
    return loss + point_flow_loss(model.point_flow, unit, encoding.codes, ANGULAR_WEIGHT)


def point_flow_loss(flow: PointFlow, points: Tensor, codes: Tensor, angular: float) -> Tensor:
    with torch.autocast(points.device.type, enabled=False):
        latent, log_determinant = flow(points, codes)
        cosine = functional.cosine_similarity(points, latent, dim=2)
        likeness = (cosine - torch.empty_like(cosine).uniform_(-1, 1)).abs().mean()
        return POINT_WEIGHT * gaussian_nll(latent, log_determinant) + angular * likeness
