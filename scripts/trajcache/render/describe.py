"""The sizes of an environment, found without OpenGL. Run as a module by a `WorkerPool`."""

from trajcache.render.environment import make_environment
from trajcache.workers import Message, OnProgress, serve


class _DescriptionService:
    def start(self, setup: Message) -> Message:
        return {}

    def handle(self, task: Message, progress: OnProgress) -> Message:
        model = make_environment(task["env"], ob_type="states").model
        return {"qpos_width": model.nq, "frame_shape": (model.vis.global_.offheight, model.vis.global_.offwidth, 3)}


if __name__ == "__main__":
    serve(_DescriptionService())
