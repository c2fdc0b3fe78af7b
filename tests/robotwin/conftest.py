import pytest
import zarr


@pytest.fixture
def data(workdir):
    return workdir / "data"


@pytest.fixture(scope="session")
def arrays():
    def read(store):
        root = zarr.open_group(store, mode="r")
        return {name: array[:] for group in ("data", "meta") for name, array in root[group].arrays()}

    return read
