"""The machine's EGL devices, found with ctypes alone: PyOpenGL and MuJoCo fix their back end when imported."""

import ctypes
import uuid
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

_EGL_EXTENSIONS = 0x3055
_EGL_PLATFORM_DEVICE = 0x313F
_EGL_DEVICE_UUID = 0x335C
_MAX_DEVICES = 64
_UUID_BYTES = 16


@dataclass(frozen=True)
class EglDevice:
    handle: int
    is_gpu: bool
    #: As nvidia-smi prints it, "GPU-...", if the driver tells.
    uuid: str | None

    def open_display(self) -> int | None:
        """Return an initialised display, or None if this process may not use the device."""
        get_display = _function("eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
        initialise = _function("eglInitialize", c_uint, c_void_p, c_void_p, c_void_p)
        display = get_display(_EGL_PLATFORM_DEVICE, self.handle, None)
        return display if display and initialise(display, None, None) else None


def list_devices() -> list[EglDevice]:
    """Return every device that EGL knows; none if there is no EGL."""
    handles, count = (c_void_p * _MAX_DEVICES)(), c_int()
    try:
        query = _function("eglQueryDevicesEXT", c_uint, c_int, c_void_p, POINTER(c_int))
        query(_MAX_DEVICES, handles, byref(count))
        return [_describe(handle) for handle in handles[: count.value] if handle]
    except OSError:
        return []


def cuda_uuids() -> list[str]:
    """Return the cards that CUDA sees, in its order. Only CUDA knows which card an index means."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count = c_int()
    if cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count)):
        return []
    uuids = []
    for ordinal in range(count.value):
        device, raw = c_int(), ctypes.create_string_buffer(_UUID_BYTES)
        if not cuda.cuDeviceGet(byref(device), ordinal) and not cuda.cuDeviceGetUuid(raw, device):
            uuids.append(_format_uuid(raw.raw))
    return uuids


def _describe(handle: int) -> EglDevice:
    query_string = _function("eglQueryDeviceStringEXT", c_char_p, c_void_p, c_int)
    extensions = (query_string(handle, _EGL_EXTENSIONS) or b"").split()
    identity = None
    if b"EGL_EXT_device_persistent_id" in extensions:
        query_bytes = _function("eglQueryDeviceBinaryEXT", c_uint, c_void_p, c_int, c_int, c_void_p, POINTER(c_int))
        raw = ctypes.create_string_buffer(_UUID_BYTES)
        if query_bytes(handle, _EGL_DEVICE_UUID, _UUID_BYTES, raw, byref(c_int())):
            identity = _format_uuid(raw.raw)
    return EglDevice(handle, is_gpu=b"EGL_MESA_device_software" not in extensions, uuid=identity)


def _format_uuid(raw: bytes) -> str:
    return f"GPU-{uuid.UUID(bytes=raw)}"


@cache
def _function(name: str, result: Any, *arguments: Any) -> Any:
    get_address = ctypes.CDLL("libEGL.so.1", ctypes.RTLD_GLOBAL).eglGetProcAddress
    get_address.restype = c_void_p
    address = get_address(name.encode())
    if not address:
        raise OSError(f"EGL lacks {name}")
    return ctypes.CFUNCTYPE(result, *arguments)(address)
