"""Pulling a speech model or a voice. Each comes in one size, so there is nothing to plan."""

import shutil
from contextlib import nullcontext
from typing import TYPE_CHECKING

from inglenook.app.library.service import LibraryService
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.models import model_store
from inglenook.models.download import Download, check_room, staging
from inglenook.models.library import LocalModel
from inglenook.models.repo import Repo
from inglenook.models.speech_repos import SpeechFiles

if TYPE_CHECKING:
    from inglenook.models.hub import Hub

_FETCHED = 0.9  # of all the work, where a conversion follows


def pull_speech(library: LibraryService, hub: "Hub", repo: Repo, found: SpeechFiles, task: Task) -> LocalModel:
    name = f"{repo.id}:{found.label}"
    if (here := library.find(name, may_be_path=False)) and not here.problem:
        return here
    with staging(library.folder_for_writing(), name) as folder:
        download = Download(hub, repo, found.files, folder, task)
        scratch_bytes = sum(file.size_bytes for file in found.files) if found.convert else 0
        check_room(
            folder, download.missing_bytes + scratch_bytes, tr("There is no room to download {model}.", model=name)
        )
        with task.phase(0, _FETCHED) if found.convert else nullcontext():
            download.run()
        made = download.parts[found.files[0].path]
        if found.convert:
            made = folder / "converted.scratch"
            with task.phase(_FETCHED, 1):
                found.convert(download.parts, made, task)
        place = f"{repo.id}/{repo.id.partition('/')[2]}-{found.label}.gguf"
        receipt = model_store.Receipt(name, repo.commit, converted=bool(found.convert))
        path = model_store.install(library.folder, receipt, {place: made})
        shutil.rmtree(folder)
    return library.listed(path)
