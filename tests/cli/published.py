"""Published weights, which are downloaded once into the user's own cache."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from blobs import write_blobs
from programs import BIN

DINOV2 = Path("weights/facebook/dinov2-small/model.safetensors")
MOBILENET = Path("weights/timm/mobilenetv4_conv_small.e2400_r224_in1k/model.safetensors")


def published(scratch, file, *options):
    """Lanner's cached copy, which planning a run with these options fetches."""
    words = ("plan", write_blobs(scratch / "for-the-download"), *options, "--size", "32", "--json")
    done = subprocess.run([BIN / "lanner", *words], capture_output=True)
    if "download-failed" in [one["code"] for one in json.loads(done.stdout)["diagnostics"]]:
        pytest.skip(f"{file} is not cached, and cannot be downloaded")
    cache = os.environ.get("LANNER_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lanner")
    return cache / file


def published_dinov2(scratch):
    return published(scratch, DINOV2, "--model", "quick")
