"""`verify`: whether a protected recording, or each in a folder, is genuine and whole."""

from argparse import Namespace

from pointsec_ros.clouds.folders import loose_files, recordings_in
from pointsec_ros.clouds.sources import open_recording
from pointsec_ros.errors import CloudError
from pointsec_ros.recordings.verdict import Status, Verdict
from pointsec_ros.recordings.verify import verify_recording
from pointsec_ros.seal.keys import load_vehicles


def verify(options: Namespace) -> Status:
    vehicles, statuses = load_vehicles(options.vehicle), set()
    fleet = list(recordings_in(options.input).values())
    for path in fleet or [options.input]:
        try:
            with open_recording(path) as recording:
                verdict = verify_recording(recording, vehicles)
        except CloudError as error:
            if not fleet:
                raise
            verdict = Verdict(Status.FAULTY, "not verified", [str(error)], [])
        lines = f"{path}: {verdict.summary}", *verdict.faults, *verdict.notes
        print(*lines, sep="\n  ")
        statuses.add(verdict.status)
    for path in loose_files(options.input) if fleet else ():
        print(f"{path}: not a bag, and so not verified")
    return Status.FAULTY if Status.FAULTY in statuses else max(statuses)
