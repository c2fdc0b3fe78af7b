import pytest

from support.workflow import Snakemake


@pytest.fixture
def snakemake(workdir, user_environment):
    return Snakemake(user_environment)
