"""Independent random streams from one seed."""

import hashlib
import random


def derive_seed(*parts: str | int) -> int:
    """A 31-bit seed, which every server accepts, that depends on `parts` alone."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1


def derive_rng(*parts: str | int) -> random.Random:
    return random.Random(derive_seed(*parts))
