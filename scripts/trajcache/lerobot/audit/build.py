"""Build a dataset's audit, and its gate."""

import json
import time
from pathlib import Path

from trajcache.config import Config
from trajcache.errors import TrajcacheError
from trajcache.lerobot.audit.report import Audit, read_audit
from trajcache.lerobot.targets import PathLike, Target, audit_target, config_of, require_outside


def audit_dataset(
    path: PathLike,
    *,
    out: PathLike | None = None,
    cache_dir: PathLike | None = None,
    tag: str | None = None,
    type: str | None = None,
    gamma: float | None = None,
    failure_reward: float | None = None,
    return_min: float | None = None,
    return_max: float | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Audit:
    """Audit the LeRobot dataset at `path`, unless its audit is up to date. Damage is in the result, and is not raised.

    `out` defaults to cache/lerobot/{the folder's name}.audit.json. With a `tag`, RECAP's returns are checked too: it
    and the arguments after it are the keys of a dataset in the config. `force` decodes every file again.
    """
    returns = {"gamma": gamma, "failure_reward": failure_reward, "return_min": return_min, "return_max": return_max}
    config, name = config_of(path, cache_dir, tag=tag, type=type, **returns)
    target = audit_target(config, name, out)
    if target.is_current() and not force:
        return read_audit(target.cache.files[0])
    return write_audit(target, config, workers=workers, force=force)


def write_audit(
    target: Target, config: Config, *, workers: int | None, force: bool = False, manifest: Path | None = None
) -> Audit:
    """`manifest` is as in `Cache.publish`."""
    from trajcache.lerobot.audit.checks import run_checks

    started = time.monotonic()
    target.close_gate()
    # Taken first, so that a file that changes while it is being read leaves the audit out of date.
    recipe = target.recipe()
    require_outside(target.dataset.path, config.pieces_dir)
    audit, will_last = run_checks(target.dataset, config, workers, force)
    if not will_last:
        recipe["unfinished"] = True
    details = {**target.details(), "seconds": time.monotonic() - started}
    with target.cache.publish(recipe, details, manifest) as (file,):
        file.write(audit.to_json().encode())
    target.close_gate()
    return audit


def open_gate(target: Target) -> None:
    assert target.gate is not None
    audit = read_audit(target.cache.files[0])
    if not audit.ok:
        target.close_gate()
        raise TrajcacheError(f"{target.gate} is withheld, because of {target.cache}:\n{audit.summary()}")
    if not target.is_current():
        raise TrajcacheError(f"{target.dataset.path}: it has changed since its audit started. Run again.")
    with target.gate.publish(target.recipe(), target.details()) as (file,):
        file.write(json.dumps({"audit": target.cache.files[0].name}).encode() + b"\n")
