import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.toy_scene import ToyEnvironment
from trajcache.errors import TrajcacheError
from trajcache.ogbench.collect import Collector
from trajcache.render.certify import FrameError
from trajcache.render.environment import make_environment
from trajcache.render.exact import plain_frames
from trajcache.render.fast import FastRenderer, cuda_available

needs_gpu = pytest.mark.skipif(not cuda_available(), reason="needs a CUDA device")

SIMULATION = """
import sys

from trajcache.render import gl

gl.select()

import numpy as np
from support.toy_scene import ToyEnvironment

from trajcache.render.fast import FastRenderer, cuda

cuda._CHUNK_PIXELS = 2 * 12 * 9
with ToyEnvironment(width=12, height=9) as env:
    qpos = env.states(5)
    qpos[2, :3] = 0.1, -1.0, 0.85
    renderer = FastRenderer(env, "cuda")
    kept = renderer.render(qpos)[:, 1:]
    renderer.render(qpos[-1:])  # must not reuse the memory under `kept`
    np.save(sys.argv[1], [FastRenderer(env).render(qpos)[:, 1:], kept])
"""


@pytest.mark.slow
def test_the_kernels_draw_what_the_cpu_does_in_the_simulator(tmp_path):
    """Three launches on two streams: the second overflows its fragments, and the third is short."""
    search_path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": os.pathsep.join(search_path)}
    subprocess.run([sys.executable, "-c", SIMULATION, tmp_path / "frames.npy"], env=environment, check=True)
    error = FrameError.between(*np.load(tmp_path / "frames.npy"))
    assert error.largest_error <= 1 and error.mean_error < 0.005, str(error)


@pytest.mark.skipif(cuda_available(), reason="has a CUDA device")
def test_a_missing_card_is_named():
    with ToyEnvironment() as env, pytest.raises(TrajcacheError, match="no CUDA device"):
        FastRenderer(env, "cuda")


@needs_gpu
def test_a_card_draws_another_scene_as_the_cpu_does():
    with ToyEnvironment() as env:
        qpos = env.states(64)
        qpos[3, :3] = 0.1, -0.9, 0.8
        error = FrameError.between(*(FastRenderer(env, device).render(qpos) for device in ("cuda", "cpu")))
    assert error.passes and error.mean_error < 0.005, str(error)


@needs_gpu
def test_a_card_is_within_the_bounds_and_deterministic():
    qpos = Collector("cube-quadruple-v0").episode(seed=5, index=0)["qpos"]
    env = make_environment("visual-cube-quadruple-v0")
    renderer = FastRenderer(env, "cuda")
    frames = renderer.render(qpos)
    error = FrameError.between(frames, plain_frames(env, qpos))
    assert error.passes, str(error)
    rows = np.random.default_rng(0).integers(len(qpos), size=renderer.batch_frames + 3)
    assert np.array_equal(renderer.render(qpos[rows]), frames[rows])
    assert renderer.identity != FastRenderer(env).identity
