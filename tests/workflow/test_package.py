"""trajcache installed outside the checkout."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.plain import assert_same_arrays, load_pixels, load_states, plain_pixels, plain_states
from support.workflow import NOTHING_TO_DO, copy_checkout, planned_jobs
from trajcache.errors import TrajcacheError
from trajcache.workflow.init import init_folder


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    """An interpreter that has the package's dependencies, and the package from a source that is gone again."""
    source, python = copy_checkout(tmp_path / "source"), tmp_path / "venv/bin/python"
    uv = [sys.executable, "-m", "uv"]
    if request.param == "wheel":
        run(*uv, "build", "--out-dir", tmp_path / "dist", source)
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "--message=all"]):
            run(*git, *step)
        package = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(*uv, "pip", "install", "--no-deps", "--python", python, package)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    source.rename(tmp_path / "gone")
    assert str(site) in run(python, "-c", "import trajcache; print(trajcache.__file__)")
    return python


@pytest.mark.slow
def test_the_main_job_and_a_module_run_from_an_installed_package(installed, snakemake, release):
    snakemake.python, snakemake.arguments = installed, []
    run(installed.with_name("trajcache"), "init", "my lab")
    plan = snakemake("--profile", "slurm", "cache/pix_b1000_frames.npy", "--dry-run", cwd="my lab")
    assert planned_jobs(plan)["render_pixels"] == 4 and "gpu=1" in plan

    config = Path("my lab/config/config.yaml")
    config.write_text(config.read_text().replace("root: null", f'root: "{release.root}"', 1))
    snakemake("cache/pix_b0001_frames.npy", cwd="my lab")
    assert_same_arrays(load_pixels("my lab/cache", 1), plain_pixels(release.root, 1))
    assert NOTHING_TO_DO in snakemake("cache/pix_b0001_frames.npy", cwd="my lab")

    Path("Snakefile").write_text(
        "from trajcache.workflow.files import SNAKEFILE\n"
        "rule train:\n    input: 'cache/cube_state_b0002.npz'\n    output: 'model'\n    shell: 'cp {input} {output}'\n"
        f"module trajcache:\n    snakefile: SNAKEFILE\n    config: {{'ogbench': {{'root': {str(release.root)!r}}}}}\n"
        "use rule * from trajcache as trajcache_*\n"
    )
    snakemake("--cores", "1")
    assert_same_arrays(load_states("model"), plain_states(release.root, 2))


def test_init_keeps_what_the_user_wrote(workdir):
    init_folder("lab")
    Path("lab/config/config.yaml").write_text("cache_dir: mine")
    Path("lab/profiles/slurm/profile.yaml").unlink()
    assert init_folder("lab") == [Path("lab/profiles/slurm/profile.yaml")]
    assert Path("lab/slurm/profile.yaml").is_file()
    assert Path("lab/config/config.yaml").read_text() == "cache_dir: mine"

    Path("Snakefile").write_text("rule mine:\n")
    with pytest.raises(TrajcacheError, match="another workflow is here"):
        init_folder(".")
    assert not Path("config").exists()
