import json
import re
import subprocess

import pytest

from support.caches import release_of
from support.environments import CHECKOUT, python_of, run_in
from support.load_checks import assert_same_in_children, one_epoch
from support.releases import oracle_episodes
from trajcache.load import AtariTransitions, OgbenchSamples, Windows
from trajcache.ogbench.pixels import build_pixel_cache

_CALL = """
import json, sys
from support import load_consumers
print(json.dumps([getattr(load_consumers, name)(*arguments) for name, *arguments in json.loads(sys.argv[1])]))
"""


def call_in(environment, *calls):
    return json.loads(run_in(environment, _CALL, json.dumps(calls, default=str)).splitlines()[-1])


def losses_of(example, *arguments):
    code = "import runpy, sys; sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    printed = run_in("training", code, CHECKOUT / "examples" / example, *arguments)
    return [float(loss) for loss in re.findall(r"loss (\S+)", printed)], printed


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """The networks are tiny: more threads would only spin."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_readers_work_in_forked_and_spawned_processes(pixels, shuffled, in_order, store):
    atari = [AtariTransitions(folder, buffer_bytes=1) for folder, _ in (shuffled, in_order)]
    assert_same_in_children([*atari, OgbenchSamples(pixels[0]), Windows(store[0], 4, pad_after=2)])


@pytest.mark.slow
def test_torch(pixels, shuffled, in_order, store, audit):
    loaders = ("torch_loaders", pixels[0], shuffled[0], in_order[0], store[0])
    _, rows = call_in("training", loaders, ("healthy_items", audit[0], 52))
    assert rows == [row for row in range(52) if row != audit[1]]


@pytest.mark.slow
def test_tianshou(states, pixels, shuffled, in_order):
    call_in("training", ("tianshou_buffers", states, pixels[0], shuffled[0], in_order[0]), ("tianshou_trainer", states))


@pytest.mark.slow
def test_tensorflow(pixels):
    call_in("atari-sample", ("tensorflow_pipeline", pixels[0]))


@pytest.mark.slow
def test_the_loss_falls_in_cloning_from_pixels(tmp_path):
    root = release_of(tmp_path, oracle_episodes("cube-single-v0", [33, 33]))
    frames, *_ = build_pixel_cache(2, root=root, outdir=tmp_path, workers=1)
    losses, _ = losses_of("pixel_cloning.py", frames, "--epochs", 60)
    assert losses[-1] < losses[0] / 2


@pytest.mark.slow
def test_the_loss_falls_in_offline_q_learning(shuffled):
    losses, _ = losses_of("atari_cql.py", shuffled[0], "--epochs", 8, "--steps", 20)
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.slow
def test_a_policy_is_trained_and_evaluated(states):
    losses, printed = losses_of("state_success.py", states, "--epochs", 30, "--episodes", 1)
    assert losses[-1] < losses[0] / 2 and re.search(r"success rate: \d+% of 5 episodes", printed)


_IN_PYTHON_310 = """
import sys
import trajcache.render.wrapper
from support.load_checks import assert_same_in_children, one_epoch
from trajcache.load import AtariTransitions, OgbenchSamples, Windows, healthy_rows
pixels, shuffled, episodes, store, audit = sys.argv[1:]
readers = [OgbenchSamples(pixels), AtariTransitions(shuffled), AtariTransitions(episodes), Windows(store, 4)]
assert_same_in_children(readers)
assert len(healthy_rows(audit, 52)) == 51 and "site-packages" in trajcache.__file__
print([one_epoch(reader) for reader in readers])
"""


@pytest.mark.slow
def test_the_documented_line_equips_a_python_310_environment(
    pixels, shuffled, in_order, store, audit, tmp_path, user_environment
):
    environment = {**user_environment, "PYTHONPATH": str(CHECKOUT / "tests")}

    def run(*command, status=0):
        result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path, timeout=600)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    run(python_of("training-py310"), "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    python, trajcache = tmp_path / "venv/bin/python", tmp_path / "venv/bin/trajcache"
    (line,) = re.findall(r"^pip install --no-deps .*", (CHECKOUT / "docs/training.md").read_text(), re.MULTILINE)
    run(python, "-m", *(CHECKOUT if word == "PATH_TO_CHECKOUT" else word for word in line.split()))
    installed = set(run(python, "-m", "pip", "list", "--format=freeze").lower().split())
    assert {"numpy==1.23.5", "zarr==2.12.0", "mujoco==3.3.7"} <= installed
    assert not {package.partition("==")[0] for package in installed} & {"snakemake", "pydantic", "pyarrow", "av"}

    paths = [pixels[0], shuffled[0], in_order[0], store[0]]
    readers = [OgbenchSamples(paths[0]), *map(AtariTransitions, paths[1:3]), Windows(paths[3], 4)]
    assert json.loads(run(python, "-c", _IN_PYTHON_310, *paths, audit[0])) == list(map(one_epoch, readers))
    assert run(trajcache, "verify", *paths, audit[0]).count(": ok") == 12
    assert "uint8 (150, 4, 84, 84)" in run(python, "-m", "trajcache", "info", *paths, audit[0])
    report = run(trajcache, "domain-check", pixels[0], status=1)
    assert "pixels DIFFER" in report and re.search(r"MuJoCo is 3\.3\.7 here, and was 4\.\S+ for the cache", report)
