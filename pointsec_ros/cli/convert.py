"""`protect`, `decrypt`, `share` and `purify`: one recording in, another out."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from pointsec_ros.cli.common import perceiver_for, portable, sweep_topic
from pointsec_ros.cli.start_up import require_room_for_torch
from pointsec_ros.clouds.bags import is_bag_file
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.folders import loose_files, recordings_in
from pointsec_ros.clouds.sources import open_files, open_recording
from pointsec_ros.clouds.staging import refuse_existing
from pointsec_ros.errors import PointSecError
from pointsec_ros.recordings.decrypt import Decryption, decrypt_recording
from pointsec_ros.recordings.protect import Protection, protect_recording
from pointsec_ros.recordings.rewrite import rewrite_recording
from pointsec_ros.recordings.share import Sharing, share_recording
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys, load_key

if TYPE_CHECKING:
    from pointsec_ros.pipeline import Perceiver

Job = Callable[[Namespace, Path, Path], None]
LOOSE = "other_files"  # what a folder of bags holds besides its bags, as one more recording


def protect(options: Namespace) -> None:
    VehicleKeys.load(options.keys)  # so that a mistake shows once, and at once
    _each_recording(protect_one, options, ".protected", options.device, options.ray)


def decrypt(options: Namespace) -> None:
    ReaderKeys.load(options.keys)
    _each_recording(
        decrypt_one, options, ".restored", options.device if options.purified else "cpu"
    )


def share(options: Namespace) -> None:
    _sharing(options)
    _each_recording(share_one, options, ".shared", "cpu")


def purify(options: Namespace) -> None:
    rewrite_clouds(options, lambda perceiver: perceiver.purify)


def rewrite_clouds(
    options: Namespace, changer: "Callable[[Perceiver], Callable[[Cloud], Cloud]]"
) -> None:
    refuse_existing(options.output)
    with open_recording(options.input) as recording:
        name = sweep_topic(recording, options.topic)
        rewrite_recording(
            recording, options.output, name, changer(perceiver_for(options, recording))
        )


def _each_recording(
    job: Job, options: Namespace, ending: str, device: str, ray: str | None = None
) -> None:
    source, output = options.input, options.output
    if not (fleet := recordings_in(source)) and not ray:
        return job(options, source, output)
    from pointsec_ros.cli.fleet import run_fleet

    if not fleet:
        refuse_existing(output)
    elif output.resolve().is_relative_to(source.resolve()):
        raise PointSecError(f"{output} lies within the input: choose another place")
    outputs = {path: output / (name + ending) for name, path in fleet.items()} or {source: output}
    loose = loose_files(source) if fleet else []
    if loose and job is protect_one:
        names = (LOOSE + "_" * count for count in range(len(fleet) + 1))
        free = next(name for name in names if name not in fleet)
        outputs[source], loose = output / (free + ending), []
    run_fleet(f"{__name__}:{job.__name__}", portable(options), outputs, ray, device)
    if loose := [path for path in loose if not path.name.startswith(".")]:
        more = f" and {len(loose) - 1} more" * (len(loose) > 1)
        raise PointSecError(f"done, except for what is not a protected bag: {loose[0]}{more}")
    return None


def protect_one(options: Namespace, source: Path, output: Path) -> None:
    is_loose = bool(recordings_in(source))
    opening = nullcontext(open_files(source, loose_files(source))) if is_loose else None
    with opening or open_recording(source) as recording:
        if source.is_file() and not is_bag_file(source):
            sweep_topic(recording, None)  # a single file with no points is a mistake
        protection = Protection(
            VehicleKeys.load(options.keys),
            partial(perceiver_for, options, recording),
            () if is_loose else options.topic,
            options.disclose,
            options.objects_only,
            options.drop_others and not is_loose,
        )
        protect_recording(recording, output, protection)


def decrypt_one(options: Namespace, source: Path, output: Path) -> None:
    keys = ReaderKeys.load(options.keys)
    if options.purified:
        require_room_for_torch()
    decryption = Decryption(keys, options.purified, options.as_recorded, options.device)
    with open_recording(source) as recording:
        decrypt_recording(recording, output, decryption)


def share_one(options: Namespace, source: Path, output: Path) -> None:
    with open_recording(source) as recording:
        share_recording(recording, output, _sharing(options))


def _sharing(options: Namespace) -> Sharing:
    if options.end is not None and options.end <= (options.start or 0):
        raise PointSecError("--end must be later than --start")
    readers = [load_key(Path(path).expanduser(), X25519PublicKey) for path in options.to]
    return Sharing(ReaderKeys.load(options.keys), readers, options.start, options.end)
