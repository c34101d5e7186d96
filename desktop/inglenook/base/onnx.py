"""Opening an ONNX model on the CPU. onnxruntime is slow to import and large, so this is for child processes."""

import os
from pathlib import Path
from typing import Any


def open_session(model: Path | bytes, threads: int) -> Any:
    # Without this, onnxruntime writes a device id and a database of events, to be sent to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # those of Windows' event tracing
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # an idle thread would take a core
    options.enable_mem_pattern = False  # it would keep a plan for each size of input
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
