"""The attacks on whole sweeps, by name. Reading this needs no Torch."""

DESCRIPTIONS = {
    "jitter": "points thrown at random",
    "shift": "shifts that know only the classifier",
    "adaptive": "shifts that know the whole pipeline",
    "lines": "shifts that stay on the scan lines",
    "rays": "shifts along the rays",
    "smooth": "shifts that keep the surface smooth",
    "blind": "smooth shifts that are found without gradients",
    "sparse": "shifts of a few points",
    "spoof": "up to 200 returns spoofed beside each road user",
    "ghost": "up to 200 returns spoofed in free space",
    "remove": "a sector of each road user's returns removed",
    "rain": "returns from rain or snow",
}
KINDS = tuple(DESCRIPTIONS)
