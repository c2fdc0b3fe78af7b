"""Headless OpenGL: choose a driver and a device, and make MuJoCo use them.

`python -m trajcache.render.gl` tells whether a driver works here.
"""

import contextlib
import ctypes
import ctypes.util
import importlib.util
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from trajcache import launch
from trajcache.errors import TrajcacheError
from trajcache.render import egl

# Choosing triangles takes a core about ten times as long as drawing them takes a card.
_WORKERS_PER_CARD = 16
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software")
_MESA_PREFIX_VARIABLE = "TRAJCACHE_MESA"
_INSTALL_ADVICE = """Install one with any of:
  sudo apt-get install libegl1 libopengl0 libgl1-mesa-dri        (Debian, Ubuntu)
  sudo dnf install mesa-libEGL libglvnd-opengl mesa-dri-drivers  (Fedora, RHEL)
  ./run    with micromamba, mamba or conda on PATH: installs Mesa without root"""


@dataclass(frozen=True)
class Device:
    #: The value of MUJOCO_GL.
    backend: str
    is_gpu: bool
    #: How many processes pay on the visible cards together. None for software, where every core pays.
    max_workers: int | None
    #: The driver's name for the device.
    name: str


_selected: Device | None = None


def driver_environment() -> dict[str, str]:
    """Return the variables to add to a worker's environment before it starts."""
    variables = {"LP_NUM_THREADS": "0"}  # One process a core is faster than threads inside each.
    mesa = Path(sys.prefix) / "mesa"
    if mesa.is_dir():
        variables[_MESA_PREFIX_VARIABLE] = str(mesa)
        # This Mesa needs its own C++ runtime, and numpy would load the system's first.
        search_path = [str(mesa / "lib"), *os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(dict.fromkeys(filter(None, search_path)))
    return variables


def select(slot: int = 0) -> Device:
    """Choose this process's device. Call it before importing mujoco; later calls return the first choice.

    Workers with consecutive slots are spread over the visible cards.
    """
    global _selected
    if _selected is None:
        _selected = _select(slot)
    return _selected


def current_driver() -> dict[str, str]:
    """Name the driver behind the current context."""
    from OpenGL import GL

    discard_errors()
    renderer, version = GL.glGetString(GL.GL_RENDERER), GL.glGetString(GL.GL_VERSION)
    if renderer is None:
        raise RuntimeError("no OpenGL context is current")
    return {"gl_renderer": renderer.decode(), "gl_version": version.decode()}


def discard_errors() -> None:
    """Forget the error that MuJoCo leaves for OGBench's too wide spotlight, or PyOpenGL blames its next call."""
    from OpenGL import GL

    while GL.glGetError():
        pass


def is_software(driver: dict[str, str]) -> bool:
    return any(name in driver["gl_renderer"].lower() for name in _SOFTWARE_RENDERERS)


def visible_cards(devices: list[egl.EglDevice]) -> list[egl.EglDevice]:
    """Keep the GPUs that CUDA_VISIBLE_DEVICES allows, matched by identity: EGL's order is not CUDA's."""
    cards = [device for device in devices if device.is_gpu]
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None or not cards:
        return cards
    names = [name.strip() for name in setting.split(",") if name.strip()]
    if not all(name.startswith("GPU-") for name in names):
        names = egl.cuda_uuids()
    # CUDA accepts the start of a UUID.
    return [card for name in names for card in cards if card.uuid and card.uuid.startswith(name)]


def _requested_backend() -> str:
    return os.environ.get("MUJOCO_GL", "").strip().lower()


def _find_backend(slot: int) -> tuple[str, int | None, int]:
    """Return the back end, its EGL display if it has one, and the number of cards. Needs no installed package."""
    requested = _requested_backend()
    _expose_drivers()
    display, card_count = None, 1
    if not requested and sys.platform == "darwin":
        backend = "cgl"
    elif requested in ("", "egl"):
        display, card_count = _open_egl_display(slot)
        backend = "egl" if display else "osmesa"
        if not display and (requested or not ctypes.util.find_library("OSMesa")):
            wanted = "MUJOCO_GL=egl, but no EGL driver works" if requested else "No OpenGL driver works"
            raise TrajcacheError(f"{wanted} on this machine, and rendering needs one. {_INSTALL_ADVICE}")
    else:
        backend = requested
    return backend, display, card_count


def _select(slot: int) -> Device:
    requested = _requested_backend()
    backend, display, card_count = _find_backend(slot)
    os.environ["MUJOCO_GL"] = backend
    if backend in ("egl", "osmesa"):
        os.environ["PYOPENGL_PLATFORM"] = backend
    try:
        if display and "MUJOCO_EGL_DEVICE_ID" not in os.environ:
            _give_mujoco(display)
        driver = _probe_driver()
    except Exception as error:  # Each back end and each MuJoCo version fails in a way of its own.
        cause = f"The OpenGL driver does not work with MUJOCO_GL={backend} ({type(error).__name__}: {error})."
        raise TrajcacheError(
            f"{cause} {'Unset MUJOCO_GL to try others. ' if requested else ''}{_INSTALL_ADVICE}"
        ) from None
    is_gpu = not is_software(driver)
    return Device(backend, is_gpu, _WORKERS_PER_CARD * max(card_count, 1) if is_gpu else None, driver["gl_renderer"])


def _expose_drivers() -> None:
    """Let EGL find drivers that the system has not registered: our own Mesa, and NVIDIA's in a container."""
    unregistered = [Path(__file__).with_name("egl_vendors")] if Path("/dev/nvidiactl").exists() else []
    mesa = os.environ.get(_MESA_PREFIX_VARIABLE)
    if mesa:
        unregistered.append(Path(mesa, "share/glvnd/egl_vendor.d"))
        # LD_LIBRARY_PATH is read when a process starts, so a process that set it itself needs the full paths.
        for library in ("libEGL_mesa.so.0", "libEGL.so.1", "libOpenGL.so.0"):
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(Path(mesa, "lib", library)))
    if unregistered:
        registered = [Path(root, "glvnd/egl_vendor.d") for root in ("/etc", "/usr/share", f"{sys.prefix}/share")]
        os.environ.setdefault("__EGL_VENDOR_LIBRARY_DIRS", os.pathsep.join(map(str, registered + unregistered)))


def _open_egl_display(slot: int) -> tuple[int | None, int]:
    """Return the slot's display, a software one if no card opens, and the number of cards that open."""
    devices = egl.list_devices()
    # A cgroup can leave a card listed that it forbids to open.
    displays = [display for card in visible_cards(devices) if (display := card.open_display())]
    if displays:
        return displays[slot % len(displays)], len(displays)
    software = (device.open_display() for device in devices if not device.is_gpu)
    return next(filter(None, software), None), 0


def _give_mujoco(display: int) -> None:
    # MUJOCO_EGL_DEVICE_ID cannot name a device reliably: it is an EGL index in some versions and a CUDA id in others.
    import mujoco.egl
    from OpenGL import EGL

    chosen = ctypes.cast(display, EGL.EGLDisplay)
    if mujoco.egl.EGL_DISPLAY is None:
        mujoco.egl.create_initialized_egl_device_display = lambda: chosen
    else:  # Older versions open a display as soon as they are imported.
        mujoco.egl.EGL_DISPLAY = chosen


def _probe_driver() -> dict[str, str]:
    import mujoco

    context = mujoco.GLContext(1, 1)
    try:
        context.make_current()
        return current_driver()
    finally:
        context.free()


def _main() -> int:
    environment = {**os.environ, **driver_environment()}
    if environment.get("LD_LIBRARY_PATH") != os.environ.get("LD_LIBRARY_PATH"):
        # Test the driver as a worker meets it.
        return subprocess.call(launch.command("trajcache.render.gl"), env=environment)
    os.environ.update(environment)
    try:
        if importlib.util.find_spec("mujoco") is None:  # ./run asks before it installs anything.
            print(_find_backend(0)[0])
            return 0
        device = select()
    except TrajcacheError as error:
        print(error, file=sys.stderr)
        return 1
    print(f"{device.backend}: {device.name}")
    return 0


if __name__ == "__main__":
    sys.exit(_main())
