"""The `robotwin` section."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, ValidationInfo, field_validator

from trajcache.config.fields import Count, OutputFolder, Section, UserPath, lower, not_blank

TASK_PATTERN = r"\w[\w.+ -]*"

#: RoboTwin's names for its cameras, and XPolicyLab's.
XPOLICYLAB_CAMERAS = {
    "head_camera": "cam_head",
    "left_camera": "cam_left_wrist",
    "right_camera": "cam_right_wrist",
    "front_camera": "cam_third_view",
}


def _as_text(name: Any) -> Any:
    """YAML reads a name of digits alone as a number."""
    return str(name) if type(name) is int else name


def _task(name: str) -> str:
    if not re.fullmatch(TASK_PATTERN, name):
        raise ValueError("must be a task's name, such as beat_block_hammer, not a path")
    return name


def _words(names: Any) -> Any:
    return names.replace(",", " ").split() if isinstance(names, str) else names


def _camera(typed: str) -> str:
    name = typed.strip().lower()
    if not re.fullmatch(r"\w+", name):
        raise ValueError("must be a camera's name, such as head_camera")
    native = {theirs: ours for ours, theirs in XPOLICYLAB_CAMERAS.items()}
    short = name.removeprefix("cam_")
    return native.get(f"cam_{short}", name if "camera" in name else f"{short}_camera")


Task = Annotated[str, BeforeValidator(_as_text), AfterValidator(_task)]
Variant = Annotated[str, BeforeValidator(_as_text), BeforeValidator(not_blank)]
Variants = Annotated[
    Annotated[Variant, Tag("text")] | Annotated[dict[Task, Variant], Tag("tasks")],
    Discriminator(lambda value: "tasks" if isinstance(value, dict) else "text"),
]
Cameras = Annotated[
    tuple[Annotated[str, AfterValidator(_camera)], ...],
    BeforeValidator(_words),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]


class RobotwinConfig(Section):
    root: UserPath = Path("data")
    tasks: dict[Task, Count] = Field(default_factory=dict)
    variant: Variants | None = None
    cameras: Cameras | None = None
    depth: bool = False
    point_cloud: bool = False
    action_type: Annotated[Literal["joint", "ee"], BeforeValidator(lower)] = "joint"
    chunk_length: Count = 100
    out_dir: OutputFolder | None = None

    @field_validator("depth")
    @classmethod
    def _needs_a_camera(cls, depth: bool, info: ValidationInfo) -> bool:
        if depth and info.data.get("cameras") == ():
            raise ValueError("is that of the chosen cameras, and robotwin.cameras is empty")
        return depth
