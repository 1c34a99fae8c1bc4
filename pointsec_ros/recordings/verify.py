"""Tell whether a protected recording is genuine and whole, with no secret key and no Torch."""

from collections.abc import Sequence

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from pointsec_ros.clouds.records import BagFacts, Recording
from pointsec_ros.clouds.storage.common import ignore
from pointsec_ros.recordings.evidence import Evidence
from pointsec_ros.recordings.losses import stored_with_progress
from pointsec_ros.recordings.verdict import Verdict, judge


def verify_recording(recording: Recording, vehicles: Sequence[Ed25519PublicKey]) -> Verdict:
    evidence = Evidence(vehicles)
    for record in stored_with_progress(recording, evidence.faults):
        evidence.see(record)
    verdict = judge(evidence, recording)
    extras = (extra for extra in recording.extras(ignore) if not isinstance(extra, BagFacts))
    if names := ", ".join(map(repr, sorted({extra.name for extra in extras}))):
        verdict.notes.append(f"beside its messages, and not signed: {names}")
    return verdict
