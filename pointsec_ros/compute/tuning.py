"""Ways to run the networks faster on a GPU. The start-up check chooses among them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    graphs: bool = False  # replay a sweep's stages as CUDA graphs
    half: bool = False  # bfloat16 in the denoiser and encoder; never in a flow

    def __str__(self) -> str:
        return ("bfloat16" if self.half else "float32") + " and CUDA graphs" * self.graphs


PLAIN = Tuning()
TUNINGS = (PLAIN, Tuning(graphs=True), Tuning(half=True), Tuning(graphs=True, half=True))
