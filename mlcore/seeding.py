"""All randomness derives from one seed, an integer or any text, through named streams."""

import hashlib

import numpy as np

Seed = int | str | None


def stream(seed: Seed, purpose: str) -> np.random.SeedSequence:
    """Randomness for one purpose, independent of every other purpose's. `None` is unseeded."""
    if seed is None:
        return np.random.SeedSequence()
    key = f"{purpose}\0{seed}".encode(errors="backslashreplace")
    digest = hashlib.sha256(key).digest()
    return np.random.SeedSequence(int.from_bytes(digest, "little"))


def generator(seed: Seed, purpose: str) -> np.random.Generator:
    """A NumPy generator that draws from the seed's stream for this purpose."""
    return np.random.default_rng(stream(seed, purpose))


def integer(seed: Seed, purpose: str) -> int:
    """A 32-bit seed, for libraries that take nothing else."""
    words = stream(seed, purpose).generate_state(n_words=1)
    return int(words[0])
