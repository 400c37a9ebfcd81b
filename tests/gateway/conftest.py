import uuid

import pytest

from tests.support.servers import serve_gateway
from tests.support.takes import QUICK


@pytest.fixture(scope="module")
def gateway(stack):
    with serve_gateway(stack.env) as gateway:
        yield gateway


@pytest.fixture
def vocab(stack):
    """An empty vocabulary that trains at once."""
    name = f"тест {uuid.uuid4().hex[:8]}"
    stack.client.configure(name, QUICK)
    yield name
    if name in stack.client.names():
        stack.client.remove(name, purge=True)
