"""Pass a message on to other readers. Only its key is touched, and the signature still holds."""

from collections.abc import Iterable, Sequence

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.errors import KeyFileError
from pointsec_ros.seal.envelope import with_wraps
from pointsec_ros.seal.keys import MAX_READERS
from pointsec_ros.seal.message_keys import PartKeys, wrap
from pointsec_ros.seal.restoration import Restoration


def rewrap(
    message: Restoration, readers: Sequence[X25519PublicKey], parts: Iterable[int] | None = None
) -> Wire:
    """For these readers alone, though formats 1 and 2 keep the wraps that the vehicle signed.

    Of a block, `parts` limits them to the parts with these numbers.
    """
    if len(readers) > MAX_READERS:
        raise KeyFileError(f"a message can have at most {MAX_READERS} readers")
    key = message.key
    if parts is not None:
        chosen = sorted(parts)
        known = key.part_keys(max(chosen, default=0) + 1)
        key = PartKeys(key.box_key, {number: known[number] for number in chosen if number in known})
    return with_wraps(message.envelope, wrap(key, message.origin, readers))
