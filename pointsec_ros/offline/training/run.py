"""What one training run is told, and the model that it starts with."""

import logging
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from numpy.random import Generator

from pointsec_ros.errors import PointSecError
from pointsec_ros.model import Model
from pointsec_ros.networks.bundle import WEIGHTS_FILE, Config, find_bundle, read_config
from pointsec_ros.offline.training.recipes import Recipe


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    checkpoints: Path
    rng: Generator
    length: float = 1
    start_from: str | None = None  # a bundle whose encoder, flows and segmenter are tuned
    denoiser_from: str | None = None  # a bundle whose denoiser is taken as it is
    segmenter_from: str | None = None  # likewise
    encoder_from: str | None = None  # likewise, with its flows
    minutes: float | None = None  # for the segmenter and for the encoder, in place of their steps

    def first_model(
        self, classes: tuple[str, ...], parts: tuple[int, ...], device: torch.device
    ) -> Model:
        names = ("metric", "points", "code", "denoiser", "encoder", "segmenter")
        sizes = {name: getattr(self.recipe, name) for name in names}
        if self.denoiser_from:
            own = {"depth_schedules": self.recipe.denoiser.depth_schedules}
            sizes["denoiser"] = self._config(self.denoiser_from).denoiser.model_copy(update=own)
        if self.segmenter_from:
            theirs = self._config(self.segmenter_from)
            if not theirs.segmenter or theirs.classes != classes:
                raise PointSecError(f"{self.segmenter_from} has no segmenter for these classes")
            sizes["segmenter"] = theirs.segmenter
        if self.encoder_from:
            theirs = self._config(self.encoder_from)
            if (theirs.classes, theirs.parts) != (classes, parts):
                raise PointSecError(f"{self.encoder_from} has no encoder for these classes")
        if source := self.encoder_from or self.start_from:
            sizes |= {name: getattr(self._config(source), name) for name in ("encoder", "code")}
        model = Model(Config(classes=classes, parts=parts, **sizes)).to(device).eval()
        if self.start_from:
            theirs = self._config(self.start_from)
            last = "segmenter." if theirs.classes == classes else "segmenter.network."
            _take_over(model, self.start_from, "encoder.", "point_flow.", last)
            logging.getLogger(__name__).info("starting from %s", self.start_from)
        if self.denoiser_from:
            _take_over(model, self.denoiser_from, "purifier.")
        if self.segmenter_from:
            _take_over(model, self.segmenter_from, "segmenter.")
        if self.encoder_from:
            _take_over(model, self.encoder_from, "encoder.", "point_flow.")
        return model

    def _config(self, bundle: str) -> Config:
        if (config := read_config(bundle)).metric != self.recipe.metric:
            raise PointSecError(f"{bundle} was made for another kind of object than this recipe")
        return config


def _take_over(model: Model, bundle: str, *prefixes: str) -> None:
    """Any layer whose size follows the classes is trained afresh."""
    own, weights = (
        model.state_dict(),
        safetensors.torch.load_file(find_bundle(bundle) / WEIGHTS_FILE),
    )
    fitting = {
        name: value
        for name, value in weights.items()
        if name.startswith(prefixes) and name in own and own[name].shape == value.shape
    }
    model.load_state_dict(fitting, strict=False)
