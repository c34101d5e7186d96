"""Real models, fetched by name once and kept in the user's cache folder."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDING = "sentence-transformers/all-MiniLM-L6-v2:F16"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2:F16"
SEEING = "HuggingFaceTB/SmolVLM-256M-Instruct"
# Taken before any test changes the environment.
ENVIRONMENT = dict(os.environ)
HOME = user_cache_path("inglenook-tests")


@functools.cache
def real_model(name=f"{SMALL}:Q8_0"):
    command = [sys.executable, "-m", "inglenook", "pull", name, "--json"]
    HOME.mkdir(parents=True, exist_ok=True)
    with FileLock(HOME / "tests.lock"):  # the tests run in several processes
        pulled = subprocess.run(
            command, env={**ENVIRONMENT, "INGLENOOK_HOME": str(HOME)}, capture_output=True, encoding="utf-8"
        )
    assert pulled.returncode == 0, pulled.stderr
    return Path(json.loads(pulled.stdout)["path"])
