"""Where a build keeps its intermediates. The planner imports this module."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Work:
    folder: Path

    @property
    def manifest(self) -> Path:
        """Says that the new cache is whole, and waits to be published."""
        return self.folder / "manifest.json"


class PixelWork(Work):
    @property
    def plan(self) -> Path:
        return self.folder / "plan.json"

    @property
    def states(self) -> Path:
        return self.folder / "states.npy"

    @property
    def meta(self) -> Path:
        return self.folder / "meta.npz"

    def receipt(self, part: int | str, parts: int | str) -> Path:
        """What a render job leaves when all of its episodes have pieces. Parts count from 1."""
        return self.folder / f"part-{part}-of-{parts}.json"

    def claim(self, token: str) -> Path:
        """Names the renderer of the first render job to start."""
        return self.folder / f"renderer-{token}.json"

    def remove_claims(self) -> None:
        for path in self.folder.glob(self.claim("*").name):
            path.unlink(missing_ok=True)
