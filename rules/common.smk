import sys
from pathlib import Path

CHECKOUT = Path(str(workflow.current_basedir)).parent

# These rules belong with the package beside them, whichever one is installed.
if (CHECKOUT / "scripts").is_dir():
    sys.path.insert(0, str(CHECKOUT / "scripts"))

from trajcache.workflow.clean import clean
from trajcache.workflow.files import WORK_FOLDER
from trajcache.workflow.planner import Planner

planner = Planner(workflow, config)


def growing(amount):
    """A resource that grows with each retry."""
    return lambda wildcards, attempt: amount * attempt


def per_thread(amount):
    return lambda wildcards, threads, attempt: amount * threads * attempt
