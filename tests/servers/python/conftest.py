from collections.abc import Iterator

import pytest
from support import berth, upstream


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session")
def daemon(tmp_path_factory: pytest.TempPathFactory) -> Iterator[berth.Daemon]:
    with berth.serve(tmp_path_factory.mktemp("berth")) as running:
        yield running


@pytest.fixture(scope="session")
def web() -> Iterator[upstream.Upstream]:
    with upstream.serve() as running:
        yield running
