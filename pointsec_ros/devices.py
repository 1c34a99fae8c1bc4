"""Where the work runs."""
import torch
def choose_device(name: str) -> torch.device:
    return torch.device("cpu")
