"""The domain check's worker. A process of its own, because a second environment can blacken the caller's frames."""

from trajcache.render import gl
from trajcache.workers import Message, OnProgress, serve


class _RedrawingService:
    def start(self, setup: Message) -> Message:
        gl.select()
        return {}

    def handle(self, task: Message, progress: OnProgress) -> Message:
        import mujoco  # It fixes its GL back end on import.
        import numpy as np

        sample, frames = task["sample"], None
        if sample and task["fast"]:
            from trajcache.render.environment import make_environment
            from trajcache.render.fast import FastRenderer

            env = make_environment(sample["env"], sample["camera"], width=sample["width"], height=sample["height"])
            frames = FastRenderer(env).render(np.array(sample["states"], np.float64))
        elif sample:
            from trajcache.render.plain import draw_sample

            frames = draw_sample(sample)
        if frames is not None:
            np.save(task["out"], frames)
        context = mujoco.GLContext(1, 1)
        context.make_current()
        return dict(gl.current_driver())


if __name__ == "__main__":
    serve(_RedrawingService())
