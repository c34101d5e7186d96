"""Running the test: each check in a child of its own, so that a driver that crashes costs only its line."""

import re
import tempfile
from pathlib import Path

from inglenook.app.application import Inglenook
from inglenook.app.estimate.computer import COMMAND_PATIENCE_S
from inglenook.app.self_test.checks import CHECKS, Setup, run_check
from inglenook.app.self_test.report import Finding, SelfTestReport
from inglenook.base.child import Child, Reporting
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.gguf_format.header import read_header
from inglenook.models.library import LocalModel

_DEVICE_SETTINGS = ("use_gpus", "unused_gpus", "ram_cap_bytes", "vram_cap_bytes", "own_kernels", "preference")
_QUIET_S = 300  # the longest that a check may go without progress
_PATH = re.compile(r"(?:[A-Za-z]:[\\/]|(?<![\w.])/).*")


def _model_to_test(app: Inglenook, name: str) -> LocalModel:
    """Unless one is named, it is the one that was used last, or else the smallest."""
    if named := app.resolver.local(name or app.settings.current.last_model):
        return named
    usable = [] if name else [model for model in app.resolver.usable_models() if model.role == "chat"]
    if not usable:
        raise UserError(tr("The test needs a chat model on this computer. Download one, and try again."))
    return min(usable, key=lambda model: model.size_bytes)


def _finding(name: str, setup: Setup, scratch: Path, task: Task) -> Finding:
    quiet = Task()
    try:
        with (
            tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as home,
            task.interrupting(quiet.cancel),
            Child(_QUIET_S) as child,
        ):
            return Finding(name, *child.call(quiet, run_check, name, setup, Path(home), Reporting()))
    except Cancelled:
        raise
    except (UserError, OSError) as error:
        unnamed = str(error).replace(setup.model.name, "the model").replace(setup.model.stem, "the model")
        return Finding(name, "failed", _PATH.sub("…", unnamed))


def run_self_test(app: Inglenook, model_name: str, task: Task) -> SelfTestReport:
    """It unloads every model first, so that the checks have the memory."""
    model = _model_to_test(app, model_name)
    if app.scheduler.busy:
        raise UserError(tr("A model is answering. Test this computer when the reply has ended."))
    app.scheduler.unload()
    app.computer.measure(task, COMMAND_PATIENCE_S)
    about = app.doctor.examine(task)
    header = read_header(Path(model.path))
    facts = {
        "Inglenook": about.version,
        "Engine": f"{about.engine}, with {', '.join(about.backends)}",
        "System": f"{about.system}, {about.threads} threads",
        **{
            one.name.partition("[")[0]: f"{size_text(one.free)} free of {size_text(one.total)}"
            if one.backend.startswith("RPC")  # its name and its label hold an address
            else f"{one.label}: {size_text(one.free)} free of {size_text(one.total)}"
            for one in about.devices
        },
        "Model": f"{header.architecture}, {header.quant}, {size_text(header.file_bytes)}",
    }
    settings = {name: getattr(app.settings.current, name) for name in _DEVICE_SETTINGS}
    setup = Setup(Path(model.path), app.options, settings, app.paths.measurements)
    findings = []
    for done, name in enumerate(CHECKS):
        task.report(tr("Testing this computer"), done, len(CHECKS))
        findings.append(_finding(name, setup, app.paths.cache, task))
    return SelfTestReport(facts, any(not gpu.is_remote for gpu in app.computer.gpus), findings)
