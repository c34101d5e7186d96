from contextlib import ExitStack

import pytest

from support.api import served


@pytest.fixture
def api(start_app, tmp_path):
    with ExitStack() as stack:

        def start(*models, key="", **options):
            app = start_app(**{"context": 2048, "threads": 1, **options})
            return stack.enter_context(served(app, tmp_path, *models, key=key))

        yield start
