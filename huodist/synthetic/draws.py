"""Seeded random draws that don't depend on the version of NumPy."""

from hashlib import blake2b

import numpy as np

from huodist._kernels.synthetic import synthetic
from huodist.model.arrays import Floats
from huodist.model.frozen import Frozen


class Seed(Frozen):
    """A seed with an independent stream for each purpose, so that no draw depends on when another is made."""

    path: str

    def __truediv__(self, purpose: str | int) -> "Seed":
        return Seed(f"{self.path}/{purpose}")

    @property
    def stream(self) -> int:
        """The state that the kernels start from."""
        return int.from_bytes(blake2b(self.path.encode(), digest_size=8).digest())

    def uniform(self, count: int) -> Floats:
        return synthetic.uniforms(self.stream, count)

    def exponential(self, count: int) -> Floats:
        return -np.log1p(-self.uniform(count))

    def normal(self, count: int) -> Floats:
        """By Box and Muller's transform."""
        radii = np.sqrt(2 * (self / "radius").exponential(count))
        return radii * np.cos(2 * np.pi * (self / "angle").uniform(count))


def cumulative(weights: Floats) -> Floats:
    """Weights as the kernels draw by them: running sums along the last axis that end in 1."""
    sums = np.cumsum(weights, axis=-1)
    return sums / sums[..., -1:]
