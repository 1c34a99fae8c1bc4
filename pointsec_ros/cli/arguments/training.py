"""The command that trains."""

from pathlib import Path

from pointsec_ros.cli.arguments.common import Command, add_device, positive


def declare(command: Command) -> None:
    sub = command("train", "train", "train a bundle or a victim; run it again to resume")
    victims = ["pointnet", "dgcnn", "pct", "pointconv", "curvenet"]
    sub.add_argument("recipe", choices=["lidar", "modelnet40", "shapenetpart", *victims])
    sub.add_argument("data", type=Path, help="see docs/training.md; for lidar, also 'simulator'")
    sub.add_argument("output", type=Path, help="a new folder")
    sub.add_argument("--width", type=positive, help="of a victim: 1 is the published network")
    sub.add_argument(
        "--start-from", metavar="BUNDLE", help="begin with its weights, where they fit"
    )
    sub.add_argument("--denoiser-from", metavar="BUNDLE", help="take its denoiser, and train none")
    sub.add_argument(
        "--segmenter-from", metavar="BUNDLE", help="take its segmenter, and train none"
    )
    sub.add_argument(
        "--encoder-from", metavar="BUNDLE", help="take its encoder and flows, and train none"
    )
    sub.add_argument("--hold-out", nargs="+", default=[], metavar="SCENE", help="validate on these")
    sub.add_argument("--skip", nargs="+", default=[], metavar="SCENE", help="leave these out")
    sub.add_argument("--length", type=positive, default=1.0, help="times the recipe's steps")
    sub.add_argument(
        "--minutes", type=positive, help="train the segmenter and the encoder this long each"
    )
    sub.add_argument("--seed", type=int, default=0)
    add_device(sub)
