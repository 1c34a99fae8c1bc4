"""One resumable optimisation."""

import time
from collections.abc import Callable
from itertools import count, takewhile
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from tqdm import tqdm

_RATE = 4e-3
_SAVE_EVERY = 60.0  # seconds


def lengthened(steps: int, length: float) -> int:
    return max(1, round(steps * length))


def optimise(
    network: nn.Module,
    loss_of_batch: Callable[[], Tensor],
    steps: int,
    checkpoint: Path,
    pace: float = 1,
    minutes: float | None = None,
) -> None:
    """Train for `steps` in all, or else for `minutes`, going on from `checkpoint` if it exists.

    `pace` scales the rate.
    """
    parameters = list(network.parameters())
    hidden = [p for p in parameters if p.ndim == 2 and min(p.shape) >= 16]
    rest = [p for p in parameters if p.ndim != 2 or min(p.shape) < 16]
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.Muon(hidden, _RATE, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
        if hasattr(torch.optim, "Muon")  # from Torch 2.9, which a Jetson may not have
        else torch.optim.AdamW(hidden, _RATE, weight_decay=0.1),
        torch.optim.AdamW(rest, _RATE, weight_decay=0.0, fused=True),
    ]
    done, spent = _resume(checkpoint, network, optimisers) if checkpoint.exists() else (0, 0.0)
    device, saved, average = parameters[0].device, time.monotonic(), 0.0
    # Without hardware for it, bfloat16 is many times slower than float32.
    half = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    network.train()
    began = saved - spent

    def left(step: int) -> float:
        return 1 - ((time.monotonic() - began) / (60 * minutes) if minutes else step / steps)

    coming = takewhile(lambda step: left(step) > 0, count(done))
    total, step = None if minutes else steps, done - 1
    progress = tqdm(coming, checkpoint.stem, total, initial=done, mininterval=2, delay=1)
    for step in progress:
        with torch.enable_grad(), torch.autocast(device.type, torch.bfloat16, enabled=half):
            loss = loss_of_batch()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(parameters, 2.0, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = (
                pace * _RATE * min((step + 1) / 50, 1, 1.4 * max(left(step), 0))
            )
            optimiser.step()
            optimiser.zero_grad()
        average += (loss.item() - average) / min(step - done + 1, 100)
        progress.set_postfix(loss=f"{average:.4f}", refresh=False)
        if time.monotonic() - saved > _SAVE_EVERY:
            saved = time.monotonic()
            _save(checkpoint, network, optimisers, step + 1, saved - began)
    _save(checkpoint, network, optimisers, step + 1, time.monotonic() - began)
    network.eval()


def _save(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer], step: int, spent: float
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    tensors = {"step": torch.tensor(step), "seconds": torch.tensor(spent)}
    tensors |= {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
    partial = path.with_suffix(".partial")
    partial.write_bytes(safetensors.torch.save(tensors))
    partial.replace(path)


def _resume(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer]
) -> tuple[int, float]:
    tensors = safetensors.torch.load_file(path)

    def under(prefix: str) -> dict[str, Tensor]:
        return {n.removeprefix(prefix): v for n, v in tensors.items() if n.startswith(prefix)}

    network.load_state_dict(under("network/"))
    for number, optimiser in enumerate(optimisers):
        saved = optimiser.state_dict()
        states = {
            index: under(f"{number}/{index}/") for index in saved["param_groups"][0]["params"]
        }
        optimiser.load_state_dict(saved | {"state": {i: s for i, s in states.items() if s}})
    return int(tensors["step"]), float(tensors.get("seconds", 0))
