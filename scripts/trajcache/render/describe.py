"""The sizes of an environment, found without OpenGL. Run as a module by a `WorkerPool`."""

from trajcache.render.environment import button_count, frame_shape, make_environment
from trajcache.workers import Message, OnProgress, serve


class _DescriptionService:
    def start(self, setup: Message) -> Message:
        return {}

    def handle(self, task: Message, progress: OnProgress) -> Message:
        env = make_environment(**task, ob_type="states")
        return {
            "widths": {"qpos": env.model.nq, "button_states": button_count(env)},
            "frame_shape": frame_shape(env),
        }


if __name__ == "__main__":
    serve(_DescriptionService())
