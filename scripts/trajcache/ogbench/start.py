"""How a build begins on the command line and in Python. In the workflow, the planner and the collect rule do this."""

import logging

from trajcache.config import Config
from trajcache.ogbench.targets import Target

logger = logging.getLogger(__name__)


def needs_building(target: Target, config: Config, *, workers: int | None, force: bool) -> bool:
    """Whether the target must be built. If so, its episodes exist on return."""
    if target.source.collection is not None:
        logger.warning(target.source.notice)
    if target.is_current() and not force:
        logger.info("Up to date: %s", target.cache)
        return False
    if target.source.collection is not None:
        from trajcache.ogbench.collected_release import collect_release

        collect_release(target.source, target.budget, workers=workers, stall_seconds=config.ogbench.stall_seconds)
    return True
