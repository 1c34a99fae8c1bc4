"""Tell whether a protected recording is genuine and whole, with no secret key and no Torch."""

from collections.abc import Sequence

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from pointsec_ros.clouds.records import Recording
from pointsec_ros.recordings.evidence import Evidence
from pointsec_ros.recordings.losses import stored_with_progress
from pointsec_ros.recordings.verdict import Verdict, judge


def verify_recording(recording: Recording, vehicles: Sequence[Ed25519PublicKey]) -> Verdict:
    evidence = Evidence(vehicles)
    for record in stored_with_progress(recording, evidence.faults):
        evidence.see(record)
    return judge(evidence, recording)
