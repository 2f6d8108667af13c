"""Published weights, which are downloaded once into the user's own cache."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from blobs import write_blobs
from programs import BIN

DINOV2 = Path("weights/facebook/dinov2-small/model.safetensors")


def published_dinov2(scratch):
    """Lanner's cached copy, which planning a run fetches."""
    words = ("plan", write_blobs(scratch / "for-the-download"), "--model", "quick", "--size", "32", "--json")
    done = subprocess.run([BIN / "lanner", *words], capture_output=True)
    if "download-failed" in [one["code"] for one in json.loads(done.stdout)["diagnostics"]]:
        pytest.skip("DINOv2's published weights are not cached, and cannot be downloaded")
    cache = os.environ.get("LANNER_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lanner")
    return cache / DINOV2
