"""Which shared libraries a program loads, and their licences."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
# These must be one in a process, so beside pip's torch they are torch's and the system's.
SHARED = ("libgomp.so", "libgcc_s.so")


def output_of(*words: str | Path) -> str:
    return subprocess.check_output(words, text=True).strip()


def libraries_of(programs: Iterable[Path], prefix: Path) -> set[Path]:
    """Those under `prefix`, however indirectly they are needed, by the names that they are asked for under."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    found = (Path(os.path.normpath(path)) for path in re.findall(r"=> (/.*) \(0x", listing))
    return {path for path in found if path.is_relative_to(prefix)}


def caption_fonts(prefix: Path) -> set[Path]:
    """One for each script. The Chinese one has the Japanese and the Korean characters too."""
    noto = {file for file in prefix.glob("fonts/NotoSans*") if not re.search("CJK|UI|Display|Italic|Mono", file.name)}
    return noto | {prefix / "fonts" / name for name in ("DejaVuSans.ttf", "NotoSansCJKsc-VF.ttf")}


def copy_licences(libraries: set[Path], prefix: Path, folder: Path) -> None:
    """Of the packages that they, and the headers, the schema and the script that are compiled in, come from."""
    wanted = {str(file.resolve().relative_to(prefix.resolve())) for file in libraries}
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if wanted.isdisjoint(package["files"]) and package["name"] not in (
            "cli11",
            "cpp-httplib",
            "indicators",
            "nanobind",
            "nlohmann_json",
            "onnx",
            "plotly",
        ):
            continue
        target = folder / package["name"]
        target.mkdir(parents=True)
        (target / "NOTICE").write_text(
            f"{package['name']} {package['version']}, from conda-forge: {package['license']}\n"
        )
        if (texts := Path(package["extracted_package_dir"], "info", "licenses")).is_dir():
            shutil.copytree(texts, target, dirs_exist_ok=True)
