"""The layout of a release: a subset file for each budget, which lists archives under data/.

The planner imports this module, so it needs no numpy.
"""

import contextlib
import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from trajcache.errors import TrajcacheError
from trajcache.store.atomic import atomic_write

MAX_TRANSITIONS = 1_000_000
MAX_LINE_CHARACTERS = 1 << 20

STATE_ARRAYS = ("observation", "action", "success")
PIXEL_ARRAYS = ("observation", "action", "qpos", "qvel")


@dataclass(frozen=True)
class Entry:
    """One line of a subset file."""

    archive: Path
    transitions: int
    subset: Path
    line: int


def subset_path(root: Path, budget: int) -> Path:
    return root / "subsets" / f"subset-{budget:04d}.jsonl"


def read_subset(root: Path, budget: int) -> list[Entry]:
    """The episodes of a budget, in training order."""
    subset = subset_path(root, budget)
    data, entries = root / "data", []
    try:
        with subset.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), start=1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise TrajcacheError(f"{subset}, line {number}: longer than {MAX_LINE_CHARACTERS} characters.")
                if line.strip():
                    archive, transitions = _parse_line(line, f"{subset}, line {number}")
                    entries.append(Entry(data / archive, transitions, subset, number))
    except FileNotFoundError:
        others = ", ".join(sorted(path.name for path in subset.parent.glob("subset-*.jsonl")))
        advice = f"The release has: {others}." if others else "A release is a folder that holds subsets/ and data/."
        raise TrajcacheError(f"{subset}: missing, so there is no budget {budget}. {advice}") from None
    except UnicodeDecodeError:
        raise TrajcacheError(f"{subset}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise TrajcacheError(f"{subset}: cannot be read: {error.strerror}.") from None
    if len(entries) != budget:
        raise TrajcacheError(f"{subset}: lists {len(entries)} episodes, but its name says {budget}. Fix one of them.")
    return entries


def write_subset(root: Path, archives: Sequence[tuple[str, int]]) -> None:
    """Write the subset file that lists `archives`: names under data/, each with its number of transitions."""
    with atomic_write(subset_path(root, len(archives))) as file:
        for name, transitions in archives:
            file.write(json.dumps({"archive_file": name, "transition_count": transitions}).encode() + b"\n")


def _parse_line(line: str, place: str) -> tuple[str, int]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise TrajcacheError(f"{place}: not valid JSON ({getattr(error, 'msg', error)}).") from None
    for key in ("archive_file", "transition_count"):
        if not isinstance(fields, dict) or key not in fields:
            raise TrajcacheError(
                f"{place}: has no {key}. Each line is an object with archive_file and transition_count."
            )
    archive, transitions = fields["archive_file"], fields["transition_count"]
    if not isinstance(archive, str) or not archive or not archive.isprintable():
        raise TrajcacheError(f"{place}: archive_file must be a file name, not {archive!r:.200}.")
    # By name, not by where links lead: git-annex and Hugging Face lay datasets out as links.
    if archive.startswith("/") or ".." in archive.split("/"):
        raise TrajcacheError(f"{place}: archive_file {archive!r} leaves the release. It must be a path under data/.")
    if type(transitions) not in (int, float) or not 0 <= transitions <= MAX_TRANSITIONS or transitions % 1:
        raise TrajcacheError(
            f"{place}: transition_count must be a whole number from 0 to {MAX_TRANSITIONS}, not {transitions!r:.200}."
        )
    return archive, int(transitions)


@contextlib.contextmanager
def open_archive(path: Path, advice: str = "Restore it, or correct the subset file.") -> Iterator[zipfile.ZipFile]:
    """Open an npz. Whatever is wrong with the file, now or while it is read, becomes one message."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except FileNotFoundError:
        raise TrajcacheError(f"{path}: this archive is missing. {advice}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise TrajcacheError(f"{path}: truncated or corrupt ({error}). {advice}") from None
    except OSError as error:
        raise TrajcacheError(f"{path}: cannot be read: {error.strerror or error}.") from None


def find_array(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    try:
        return archive.getinfo(f"{name}.npy")
    except KeyError:
        held = ", ".join(member.removesuffix(".npy") for member in archive.namelist()) or "nothing"
        raise TrajcacheError(f"{archive.filename}: the array {name!r} is missing. The archive holds: {held}.") from None


class Fingerprint:
    """Identifies the content of some arrays of some episodes, by the checksums that their archives already hold.

    Names and dates do not count, so a release that was copied, moved or touched is the same release.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._digest = hashlib.blake2b(digest_size=16)

    def add(self, entry: Entry, archive: zipfile.ZipFile) -> None:
        members = (find_array(archive, name) for name in self.names)
        self._digest.update(repr((entry.transitions, [(member.file_size, member.CRC) for member in members])).encode())

    def __str__(self) -> str:
        return self._digest.hexdigest()


def fingerprint(entries: Iterable[Entry], names: Sequence[str]) -> str:
    """Reads each archive's directory, and none of its data."""
    result = Fingerprint(names)
    for entry in entries:
        with open_archive(entry.archive) as archive:
            result.add(entry, archive)
    return str(result)
