import threading
import uuid
from concurrent.futures import Future

import pytest
from support import Server


def pytest_addoption(parser):
    parser.addoption("--framework", action="append", help="a module in tests/frameworks; by default all of them")


def pytest_generate_tests(metafunc):
    if "framework" in metafunc.fixturenames:
        chosen = metafunc.config.getoption("framework")
        metafunc.parametrize("framework", chosen or ["openai_agents", "langchain_blocking", "langchain_async"])


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def session():
    return f"chat-{uuid.uuid4()}"


@pytest.fixture
def background():
    """Runs a function on a thread that cannot keep a failed test from ending, and returns its future."""

    def start(function, *args, **kwargs):
        future = Future()

        def work():
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future

    return start
