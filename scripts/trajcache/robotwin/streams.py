"""The large arrays that a user can choose, and where each layout keeps them."""

from dataclasses import dataclass
from typing import Literal

from trajcache.config.robotwin import XPOLICYLAB_CAMERAS
from trajcache.episode import Column, Rows
from trajcache.robotwin.checks import first_column

POINT_CLOUD = "point_cloud"


@dataclass(frozen=True)
class Stream:
    kind: Literal["rgb", "depth", "pointcloud"]
    camera: str = ""

    @property
    def name(self) -> str:
        return {"rgb": self.camera, "depth": f"{self.camera}_depth", "pointcloud": POINT_CLOUD}[self.kind]

    @property
    def native_key(self) -> tuple[str, ...]:
        """In RoboTwin 1.0 and 2.0."""
        return ("observation", self.camera, self.kind) if self.camera else (self.kind,)

    @property
    def xpolicylab_key(self) -> tuple[str, ...]:
        camera = XPOLICYLAB_CAMERAS.get(self.camera, f"cam_{self.camera.removesuffix('_camera')}")
        return ("vision", camera, "colors" if self.kind == "rgb" else "depths") if self.camera else (self.kind,)

    def column(self, place: str, row: Rows | Column) -> Column:
        axes = {"rgb": (3,), "depth": (2, 3), "pointcloud": (2,)}[self.kind]
        return first_column(place, row, axes=axes, is_image=self.kind == "rgb")


def chosen_streams(cameras: list[str], *, depth: bool, point_cloud: bool) -> list[Stream]:
    return [
        *(Stream("rgb", camera) for camera in cameras),
        *(Stream("depth", camera) for camera in cameras if depth),
        *([Stream("pointcloud")] if point_cloud else []),
    ]
