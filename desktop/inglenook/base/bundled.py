"""The small models and dictionaries that the install puts beside the program."""

from importlib.util import find_spec
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr


def bundled_folder() -> Path:
    spec = find_spec("inglenook_models")
    if not (spec and spec.submodule_search_locations):
        raise UserError(
            tr("The models for scans and speech are missing from this copy of Inglenook. Install it again.")
        )
    return Path(next(iter(spec.submodule_search_locations)))
