"""What happens before and after a conversion, in the workflow's jobs and on the command line alike."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence

from trajcache import launch
from trajcache.atari.targets import Target
from trajcache.config.atari import AtariConfig
from trajcache.errors import TrajcacheError

logger = logging.getLogger(__name__)

#: Shards that are downloaded at once.
PARALLEL_DOWNLOADS = 4


def download(targets: Iterable[Target]) -> None:
    """Fetch the shards that have a URL and are not on the disk."""
    if files := [(url, target.own_file) for target in targets if (url := target.url) and not target.find_file()]:
        from trajcache.store.download import GZIP, download_all

        download_all(files, GZIP, PARALLEL_DOWNLOADS)


def play(target: Target, settings: AtariConfig) -> None:
    """Make a sample's shard. TensorFlow stays out of this process, and its chatter off the terminal."""
    python = str(settings.sample_python or sys.executable)
    logger.info("Playing %s at random for %d steps.", target.shard.game, settings.sample_transitions)
    arguments = [target.shard.game, str(settings.sample_transitions), str(target.own_file)]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OPENBLAS_NUM_THREADS": "1"}
    try:
        command = [*launch.command("trajcache.atari.play", python), *arguments]
        subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=True)
        return
    except subprocess.CalledProcessError as error:
        cause = (error.stderr.strip().splitlines() or [f"exit status {error.returncode}"])[-1]
    except OSError as error:
        cause = str(error)
    raise TrajcacheError(
        f"{python} cannot play the sample: {cause}. It needs TensorFlow and ale-py: pip install "
        "'.[atari-sample]', or run Snakemake with --sdm conda, or set atari.sample_python (--python)."
    )


def no_terminal_warning(files: Sequence[object]) -> str:
    others = f", nor have {len(files) - 1} more (see `terminals` in their sidecars)" if files[1:] else ""
    return (
        f"warning: {files[0]} has no terminal{others}: no discount in the shard marks the end of a game. Some "
        "published shards are like this. Values that are learnt from them will bootstrap across the ends of episodes."
    )


def finish(target: Target, settings: AtariConfig) -> None:
    """Once the HDF5 file has its name."""
    counts = target.details()
    logger.info("It has %d rows, and %d terminals.", counts["rows"], counts["terminals"])
    if not counts["terminals"]:
        logger.warning(no_terminal_warning([target.cache]))
    _drop_download(target, settings)


def bring_up_to_date(target: Target, settings: AtariConfig, workers: int | None, *, force: bool) -> None:
    """Since this was planned, another job or run may have built the file, and dropped the download."""
    from trajcache.atari.convert import convert

    if target.is_current() and not (force and target.find_file()):
        _drop_download(target, settings)
        return
    try:
        convert(target, workers)
    except TrajcacheError:  # It may even have done so before the shard was opened.
        if target.find_file() or not target.is_current():
            raise
    finish(target, settings)


def _drop_download(target: Target, settings: AtariConfig) -> None:
    if target.source.url and not settings.keep_downloads:
        target.own_file.unlink(missing_ok=True)
