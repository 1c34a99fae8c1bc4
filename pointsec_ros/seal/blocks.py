"""A block: many parts under one signature, each with a key of its own, to share it by."""

import itertools
import secrets
from collections.abc import Sequence

import numpy as np

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.contents import MALFORMED, next_step
from pointsec_ros.seal.message_keys import TAG_SIZE, Box, Key, MessageKey, decrypt, encrypt

_PARTS, _COUNT = 0, 1  # the two boxes of a block


def lock_parts(key: MessageKey, parts: Sequence[Wire]) -> list[Box]:
    """The index of the parts' sizes, the parts and the padding all look alike."""
    keys = key.part_keys(len(parts))
    locked = [encrypt(keys[number], 0, part) for number, part in enumerate(parts)]
    index = encrypt(key.box_key, _PARTS, np.array(list(map(len, locked)), "<u4").tobytes())
    total = len(index) + sum(map(len, locked))
    padding = secrets.token_bytes(next_step(total) - total)
    count = key.lock(_COUNT, len(parts).to_bytes(4, "little"))
    return [Box.of(b"".join([index, *locked, padding])), count]


def open_parts(key: Key, boxes: Sequence[Box]) -> list[memoryview | None]:
    """None for each part that the key does not open."""
    locked = memoryview(boxes[_PARTS].ciphertext)
    count = int.from_bytes(decrypt(key.box_key, _COUNT, boxes[_COUNT].ciphertext), "little")
    if (first := 4 * count + TAG_SIZE) > len(locked):
        raise RefusedError(MALFORMED)
    sizes = np.frombuffer(decrypt(key.box_key, _PARTS, locked[:first]), "<u4").tolist()
    spans, keys = (
        itertools.pairwise(itertools.accumulate(sizes, initial=first)),
        key.part_keys(count),
    )
    return [
        decrypt(keys[number], 0, locked[start:end]) if number in keys else None
        for number, (start, end) in enumerate(spans)
    ]
