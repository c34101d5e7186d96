import json
import re

from support import real
from support.homes import RELEASED
from support.released_api import REQUESTS, shape_of

ADDED_TO_A_MODEL = r"\.(context_length|max_model_len|capabilities)\b"


def test_every_answer_has_the_shape_that_the_release_gave(api):
    """The file holds what version 0.1.0 answered to the same requests, with the same models."""
    released = json.loads((RELEASED / "api-shapes.json").read_bytes())
    server = api("thinker", "caller", real.real_model(real.EMBEDDING))
    for name, request in REQUESTS.items():
        shape = [fact for fact in shape_of(server.http, *request) if not re.search(ADDED_TO_A_MODEL, fact)]
        assert shape == released[name], name
