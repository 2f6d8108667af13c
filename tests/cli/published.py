"""Published weights, which are downloaded once into the user's own cache."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from blobs import write_blobs
from programs import BIN

DINOV2 = Path("weights/facebook/dinov2-small/model.safetensors")
SAM = Path("weights/facebook/sam2.1-hiera-tiny/model.safetensors")
MOBILENET = Path("weights/timm/mobilenetv4_conv_small.e2400_r224_in1k/model.safetensors")


def users_cache() -> Path:
    own = os.environ.get("LANNER_CACHE")
    return Path(own) if own else Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lanner")


def fetched(file: Path, *words: str | Path) -> Path:
    """Lanner's cached copy, which this command fetches."""
    done = subprocess.run([BIN / "lanner", *words, "--json"], capture_output=True)
    if "download-failed" in [one["code"] for one in json.loads(done.stdout)["diagnostics"]]:
        pytest.skip(f"{file} is not cached, and cannot be downloaded")
    return users_cache() / file


def published(scratch, file, *options):
    """The same, by planning a run with these options."""
    return fetched(file, "plan", write_blobs(scratch / "for-the-download"), *options, "--size", "32")


def published_dinov2(scratch):
    return published(scratch, DINOV2, "--model", "quick")


def published_sam(scratch: Path) -> Path:
    """Its picture is new, since one whose masks are cached would fetch nothing."""
    data = write_blobs(scratch / "for-the-download", splits=(("train", 1),))
    picture = data / "train/images/0.jpg"
    if not (users_cache() / SAM).exists():
        picture.write_bytes(picture.read_bytes() + os.urandom(8).hex().encode())
    return fetched(SAM, "convert", data, "--outline", "--to", "coco", "--out", scratch / "outlined")
