"""Downloads that resume, retry as Google Cloud Storage specifies, and get their name only when they are whole."""

import base64
import contextlib
import fcntl
import json
import logging
import os
import queue
import random
import re
import threading
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import google_crc32c
import requests
import urllib3
from isal import igzip, isal_zlib

from trajcache.errors import TrajcacheError
from trajcache.progress import Progress
from trajcache.store.atomic import sync, writing
from trajcache.store.disk import require_space
from trajcache.store.urls import without_secrets

logger = logging.getLogger(__name__)

#: Attempts in a row that bring nothing new.
MAX_ATTEMPTS = 6
FIRST_WAIT_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 60
_TIMEOUT_SECONDS = (15, 60)
_PARTING_SECONDS = 4
_BLOCK_BYTES = 1 << 20
_MEGABYTE = 1_000_000
_DAMAGED: tuple[Any, ...] = (EOFError, OSError, isal_zlib.error, zipfile.BadZipFile)


@dataclass(frozen=True)
class FileKind:
    """Tells a wanted file from an error page, and from a part of one if the server gives neither length nor CRC."""

    name: str
    magic: bytes
    read_to_the_end: Callable[[BinaryIO], object]


def _inflate_all(file: BinaryIO) -> None:
    with igzip.IGzipFile(fileobj=file, mode="rb") as stream:
        while stream.read(_BLOCK_BYTES):
            pass


GZIP = FileKind("gzip", b"\x1f\x8b", _inflate_all)
ZIP = FileKind("zip", b"PK", zipfile.ZipFile)


def download_all(files: Sequence[tuple[str, Path]], kind: FileKind, parallel: int = 4) -> None:
    """Fetch each URL whose target is missing. After an error, the files in flight stay for the next run to resume."""
    stop, outcomes = threading.Event(), queue.SimpleQueue[Exception | None]()
    downloads = iter([_Download(url, target, kind, stop) for url, target in files if not target.exists()])

    def work() -> None:
        try:
            for download in downloads:
                download.run()
            outcomes.put(None)
        except Exception as error:
            outcomes.put(error)
            stop.set()

    # Not an executor, which would hold up an error or Ctrl-C for as long as a silent server holds up a thread.
    threads = [threading.Thread(target=work, daemon=True) for _ in range(parallel)]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            if error := outcomes.get():
                raise error
    finally:
        stop.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(_PARTING_SECONDS / parallel)


@dataclass(frozen=True)
class _Version:
    """What a server says of an object. Bytes are joined only to bytes of the same version."""

    size: int | None
    crc32c: str | None
    generation: str | None
    validator: str | None

    @classmethod
    def of(cls, response: requests.Response) -> "_Version":
        headers = response.headers
        size = headers.get("Content-Range" if response.status_code == 206 else "Content-Length", "").split("/")[-1]
        crc32c = re.search(r"crc32c=([\w+/=]+)", headers.get("x-goog-hash", ""))
        etag = headers.get("ETag", "W/")
        return cls(
            int(size) if size.isdecimal() else None,
            crc32c[1] if crc32c else None,
            headers.get("x-goog-generation"),
            headers.get("Last-Modified") if etag.startswith("W/") else etag,
        )


class _RetryError(Exception):
    def __init__(self, cause: str, seconds: float = 0) -> None:
        super().__init__(cause)
        self.seconds = seconds


class _Download:
    def __init__(self, url: str, target: Path, kind: FileKind, stop: threading.Event) -> None:
        self._url, self._target, self._kind, self._stop = url, target, kind, stop
        self._partial = target.with_name(f".{target.name}.download")
        self._version_file = target.with_name(f".{target.name}.version")
        self._encoding = "identity"

    def run(self) -> None:
        if self._stop.is_set():
            return
        with writing(self._target), self._locked_partial() as file:
            if file is None or self._target.exists():
                return
            failures = most_bytes = 0
            while not self._stop.is_set():
                try:
                    self._attempt(file)
                    return
                except _RetryError as retry:
                    size = file.seek(0, os.SEEK_END)
                    failures, most_bytes = 1 if size > most_bytes else failures + 1, max(size, most_bytes)
                    self._back_off(retry, failures)

    @contextlib.contextmanager
    def _locked_partial(self) -> Iterator[BinaryIO | None]:
        """Of two builds that want one file, the second waits for the first. Yields None if it is stopped meanwhile."""
        self._target.parent.mkdir(parents=True, exist_ok=True)
        while not self._stop.is_set():
            with self._partial.open("a+b") as file:
                if _lock(file) and self._is_partial(file):
                    try:
                        yield file
                    finally:
                        if self._target.exists() or not file.seek(0, os.SEEK_END):
                            self._version_file.unlink(missing_ok=True)
                            self._partial.unlink(missing_ok=True)
                    return
            self._stop.wait(0.2)
        yield None

    def _is_partial(self, file: BinaryIO) -> bool:
        """False if the build that held the lock has renamed or removed the file."""
        try:
            return os.path.samestat(os.fstat(file.fileno()), self._partial.stat())
        except FileNotFoundError:
            return False

    def _back_off(self, retry: _RetryError, failures: int) -> None:
        if failures >= MAX_ATTEMPTS:
            raise self._error(f"{retry}, in {failures} attempts. Run again to resume, or use a mirror")
        seconds = FIRST_WAIT_SECONDS * 2 ** (failures - 1) * random.uniform(1, 1.5)
        seconds = min(max(seconds, retry.seconds), _LONGEST_WAIT_SECONDS)
        logger.warning("%s: %s. Trying again in %.0f s.", without_secrets(self._url), retry, seconds)
        self._stop.wait(seconds)

    def _attempt(self, file: BinaryIO) -> None:
        held = self._held_version()
        offset = file.seek(0, os.SEEK_END) if held else 0
        try:
            with self._request(held, offset) as response:
                version = _Version.of(response)
                continues = response.headers.get("Content-Range", "").startswith(f"bytes {offset}-")
                if response.status_code == 200:
                    offset = file.truncate(0)
                    self._version_file.write_text(json.dumps(asdict(version)))
                elif not (response.status_code == 206 and continues and version == held):
                    file.truncate(0)
                    raise _RetryError("the file on the server has changed")
                checksum = self._receive(response, file, offset, version)
        except (requests.exceptions.SSLError, requests.TooManyRedirects, ValueError) as error:
            raise self._error(f"cannot be fetched ({self._describe(error)})") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _RetryError(f"the connection failed ({self._describe(error)})") from None
        if not self._stop.is_set():
            self._verify(file, version, checksum, was_resumed=offset > 0)
            sync(file)
            self._partial.replace(self._target)

    def _held_version(self) -> _Version | None:
        """The version of the bytes that we hold, if there is a way to ask for the rest of just that one."""
        try:
            held = _Version(**json.loads(self._version_file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None
        return held if held.generation or held.validator else None

    def _request(self, held: _Version | None, offset: int) -> requests.Response:
        headers = {"Accept-Encoding": self._encoding}
        if held and offset:
            pin = {"x-goog-if-generation-match": held.generation, "If-Range": held.validator}
            headers |= {"Range": f"bytes={offset}-", **{name: value for name, value in pin.items() if value}}
        response = requests.get(self._url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
        status, reason = response.status_code, f"the server answered {response.status_code} {response.reason}"
        # Google Cloud Storage inflates such an object for us, and then neither Range nor the checksum holds.
        is_inflated = response.headers.get("x-goog-stored-content-encoding") == "gzip" and self._encoding != "gzip"
        if not is_inflated and (status == 200 or (offset and status in (206, 412, 416))):
            return response
        response.close()
        if is_inflated:
            self._encoding = "gzip"
            return self._request(held, offset)
        if status in (408, 429) or status >= 500:
            wait = response.headers.get("Retry-After", "")
            raise _RetryError(reason, int(wait) if wait.isdecimal() else 0)
        raise self._error(f"{reason}. Check the URL setting and the file's name")

    def _receive(self, response: requests.Response, file: BinaryIO, offset: int, version: _Version) -> int:
        """Append the body to `file`, and return the CRC32C of the whole file."""
        missing = max((version.size or 0) - offset, 0)
        require_space([(self._target.parent, missing)])
        checksum = 0
        file.seek(0)
        while block := file.read(_BLOCK_BYTES):
            checksum = google_crc32c.extend(checksum, block)
        with Progress(f"downloading {self._target}", missing // _MEGABYTE, "MB") as progress:
            while not self._stop.is_set() and (block := response.raw.read1(_BLOCK_BYTES, decode_content=False)):
                progress.advance((file.tell() - offset + len(block)) // _MEGABYTE - (file.tell() - offset) // _MEGABYTE)
                file.write(block)
                checksum = google_crc32c.extend(checksum, block)
        return checksum

    def _verify(self, file: BinaryIO, version: _Version, checksum: int, *, was_resumed: bool) -> None:
        if version.size is not None and file.tell() < version.size:
            raise _RetryError("the connection closed early")
        found = base64.b64encode(checksum.to_bytes(4, "big")).decode()
        file.seek(0)
        start = file.read(60)
        if version.crc32c not in (None, found):
            file.truncate(0)
            cause = f"the bytes that arrived have CRC32C {found}, but the server states {version.crc32c}"
            raise _RetryError(cause) if was_resumed else self._error(f"{cause}. They were discarded: run again")
        if not start.startswith(self._kind.magic):
            file.truncate(0)
            raise self._error(f"not a {self._kind.name} file, and perhaps an error page: it begins {start!r}")
        if version.size is None and version.crc32c is None:
            try:
                file.seek(0)
                self._kind.read_to_the_end(file)
            except _DAMAGED:
                file.truncate(0)
                raise _RetryError("the file that arrived is cut short or damaged") from None

    def _describe(self, error: BaseException) -> str:
        """The innermost cause: the outer ones repeat the URL, with any secret in it."""
        while cause := error.__cause__ or error.__context__:
            error = cause
        return str(error).replace(self._url, without_secrets(self._url)) or type(error).__name__

    def _error(self, cause: str) -> TrajcacheError:
        return TrajcacheError(f"{without_secrets(self._url)}: {cause}.")


def _lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Where the file system has no locks, the checks on the finished file still stand.
        return not isinstance(error, BlockingIOError)
    return True
