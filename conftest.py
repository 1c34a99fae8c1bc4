"""How the tests are shared out among pytest-xdist's workers."""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The nodes' tests run one at a time. Other files stay whole, to share their fixtures."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            ros = item.nodeid.startswith("tests/nodes/")
            item.add_marker(pytest.mark.xdist_group("ros" if ros else item.path.stem))
