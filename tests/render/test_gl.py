import os
import subprocess
import sys

import pytest

from trajcache.render import egl, gl

FIRST, SECOND = "GPU-11111111-0000-0000-0000-000000000000", "GPU-22222222-0000-0000-0000-000000000000"
DEVICES = [egl.EglDevice(1, True, SECOND), egl.EglDevice(2, False, None), egl.EglDevice(3, True, FIRST)]

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="EGL exists on Linux only")


def run_check(user_environment, **variables):
    environment = {name: value for name, value in user_environment.items() if name != "MUJOCO_GL"} | variables
    command = [sys.executable, "-m", "trajcache.render.gl"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_a_driver_is_found_without_any_setting(user_environment):
    result = run_check(user_environment)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_first_choice_stands():
    assert gl.select(slot=5) is gl.select()
    assert os.environ["MUJOCO_GL"] == gl.select().backend
    assert (gl.select().max_workers is not None) == gl.select().is_gpu


@linux_only
def test_a_missing_driver_gets_the_commands_that_install_one(user_environment, tmp_path):
    result = run_check(user_environment, MUJOCO_GL="egl", __EGL_VENDOR_LIBRARY_FILENAMES=str(tmp_path / "none.json"))
    assert result.returncode == 1
    assert all(command in result.stderr for command in ("apt-get install", "dnf install", "./run"))
    assert "Traceback" not in result.stderr


def test_a_users_back_end_is_not_replaced(user_environment):
    result = run_check(user_environment, MUJOCO_GL="vulkan")
    assert result.returncode == 1
    assert "MUJOCO_GL=vulkan" in result.stderr


def test_the_parent_loads_no_gl():
    script = "import sys; from trajcache.render import gl; gl.driver_environment(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"mujoco", "OpenGL", "numpy"} & set(modules)


def test_a_private_mesa_comes_first_on_the_library_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/lib")
    assert "LD_LIBRARY_PATH" not in gl.driver_environment()
    (tmp_path / "mesa").mkdir()
    assert gl.driver_environment()["LD_LIBRARY_PATH"] == f"{tmp_path}/mesa/lib:/opt/lib"


@pytest.mark.parametrize(
    ("setting", "cuda_sees", "expected"),
    [
        (None, [], [SECOND, FIRST]),
        ("0", [FIRST], [FIRST]),
        ("0,1", [FIRST, SECOND], [FIRST, SECOND]),
        (FIRST, [], [FIRST]),
        ("GPU-2222", [], [SECOND]),
        ("GPU-3333", [], []),
        ("-1", [], []),
        ("", [FIRST], []),
    ],
)
def test_cards_are_matched_by_identity(setting, cuda_sees, expected, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if setting is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    monkeypatch.setattr(egl, "cuda_uuids", lambda: cuda_sees)
    assert [card.uuid for card in gl.visible_cards(DEVICES)] == expected


@pytest.mark.parametrize(
    ("usable", "slot", "expected"),
    [({1, 2, 3}, 0, (1, 2)), ({1, 2, 3}, 3, (3, 2)), ({2, 3}, 0, (3, 1)), ({2}, 1, (2, 0))],
)
def test_slots_spread_over_the_cards_that_open(usable, slot, expected, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(egl, "list_devices", lambda: DEVICES)
    monkeypatch.setattr(
        egl.EglDevice, "open_display", lambda device: device.handle if device.handle in usable else None
    )
    assert gl._open_egl_display(slot) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("llvmpipe (LLVM 15.0.6, 256 bits)", True), ("Apple Software Renderer", True), ("NVIDIA H100/PCIe/SSE2", False)],
)
def test_software_is_told_by_name(name, expected):
    assert gl.is_software({"gl_renderer": name}) == expected


@pytest.mark.skipif("NVIDIA" not in gl.select().name, reason="needs an NVIDIA GPU")
def test_a_real_card_is_found_by_index_and_by_uuid(user_environment):
    for setting in ("0", egl.cuda_uuids()[0]):
        assert "NVIDIA" in run_check(user_environment, CUDA_VISIBLE_DEVICES=setting).stdout
    assert "NVIDIA" not in run_check(user_environment, CUDA_VISIBLE_DEVICES="").stdout
