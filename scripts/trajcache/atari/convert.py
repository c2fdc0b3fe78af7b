"""One shard, on the disk, to its HDF5 file."""

from pathlib import Path
from typing import Any

from trajcache.atari import episodes, transitions
from trajcache.atari.hdf5 import open_table
from trajcache.atari.records import MEGABYTE, RecordError, read_records
from trajcache.atari.shards import SAMPLE
from trajcache.atari.targets import MAX_WORKERS, ShardError, Target, fingerprint
from trajcache.progress import Progress
from trajcache.workers import usable_cores

# Eight frames of noise take 57 kB, and the 27,000 of the longest episode 200 MB.
_LONGEST_TRANSITION, _LONGEST_EPISODE = 4_000_000, 256_000_000


def convert(target: Target, workers: int | None, manifest: Path | None = None) -> None:
    """`manifest` is as in `Cache.publish`."""
    shard, path = target.shard, target.require_file()
    write, attributes, longest = (
        (episodes.write_episodes, episodes.ATTRIBUTES, _LONGEST_EPISODE)
        if shard.has_episodes
        else (transitions.write_transitions, transitions.ATTRIBUTES, _LONGEST_TRANSITION)
    )
    names = {"game": shard.game, "run": shard.run, "shard": shard.number, "sample": shard.layout == SAMPLE}
    details: dict[str, Any] = {"source": {"file": str(Path(path).absolute())}}
    recipe, dated = target.recipe(fingerprint(path)), fingerprint(path, dated=True)
    with (
        target.cache.publish(recipe, details, manifest) as (file,),
        Progress(f"converting {shard}", Path(path).stat().st_size // MEGABYTE, "MB") as progress,
    ):
        records = read_records(Path(path), longest, progress.advance, lambda: recipe.update(content=dated))
        try:
            with open_table(Path(file.name), attributes | names) as table:
                write(records, table, min(workers or MAX_WORKERS, usable_cores(), MAX_WORKERS))
        except RecordError as error:
            number, cause = error.args
            raise ShardError(f"{path}: record {number}: {cause}. {_advice(target, path)}") from None
        details |= {"rows": table.rows["terminals"], "terminals": table.nonzero["terminals"]}


def _advice(target: Target, path: str) -> str:
    if Path(path) != target.own_file:
        return (
            "The file is another script's download, and such a script may keep a partial file or an error page. "
            "trajcache never deletes it: move it away or delete it, and the shard will be downloaded."
        )
    if target.source.url:
        return "If the server's copy is sound, delete the file to download it again."
    if target.shard.layout == SAMPLE:
        return "Delete the file to play it again."
    return "If the file is damaged, replace it with a sound copy."
