"""What try_all.py tries. Each trial gives a sentence, or raises. It needs no package but torch."""

import importlib.util
import json
import math
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

# Of the checkout, or of the bundle.
ROOT = Path(__file__).resolve().parents[2]
LANNER = ROOT / "build" / "bin" / "lanner"
MIB = 2**20
# Takes all of the card's free memory but so many bytes, until its input ends.
HOG = """
import sys, torch
torch.zeros(1, device=sys.argv[1])
held = torch.empty(torch.cuda.mem_get_info(sys.argv[1])[0] - int(sys.argv[2]), dtype=torch.uint8, device=sys.argv[1])
print(flush=True)
sys.stdin.read()
"""
# Builds an engine from a fixed file, runs it on a picture, and prints the best box and its score.
IN_TENSORRT = """
import json, sys, tensorrt, torch
logger = tensorrt.Logger(tensorrt.Logger.WARNING)
builder = tensorrt.Builder(logger)
network = builder.create_network(0)
parser = tensorrt.OnnxParser(network, logger)
assert parser.parse_from_file(sys.argv[1]), parser.get_error(0)
config = builder.create_builder_config()
config.builder_optimization_level = 0
engine = tensorrt.Runtime(logger).deserialize_cuda_engine(builder.build_serialized_network(network, config))
context, tensors = engine.create_execution_context(), {}
for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
    kind = torch.int32 if name in ("labels", "count") else torch.float32
    tensors[name] = torch.full(tuple(engine.get_tensor_shape(name)), 114, dtype=kind, device="cuda")
    context.set_tensor_address(name, tensors[name].data_ptr())
header, _, pixels = open(sys.argv[2], "rb").read().partition(b"\\n")
width, height = map(int, header.split()[1:3])
tensors["images"][0, :, :height, :width] = torch.tensor(list(pixels)).view(height, width, 3).permute(2, 0, 1)
assert context.execute_async_v3(torch.cuda.current_stream().cuda_stream)
print(json.dumps([*tensors["boxes"][0, 0].tolist(), tensors["scores"][0, 0].item()]))
"""


class SkippedError(Exception):
    """The trial cannot be made here."""


def write_blocks(folder: Path, width: int, height: int, images: int, objects: int, shape: str = "seg") -> Path:
    """A YOLO dataset of red and green rectangles, as PPM files, with labels for models whose names end in `shape`."""
    rng = random.Random(0)
    for split, count in ("train", images), ("val", 2):
        for kind in "images", "labels":
            (folder / split / kind).mkdir(parents=True)
        for index in range(count):
            pixels = bytearray([rng.randrange(60)]) * (3 * width * height)
            rows = []
            for _ in range(objects):
                w, h = (rng.uniform(0.35, 0.6) / objects**0.4 for _ in range(2))
                x, y, number = rng.uniform(0, 1 - w), rng.uniform(0, 1 - h), rng.randrange(2)
                line = bytes((255, 0, 0) if number == 0 else (0, 255, 0)) * int(w * width)
                for row in range(int(y * height), int((y + h) * height)):
                    start = 3 * (row * width + int(x * width))
                    pixels[start : start + len(line)] = line
                labels = {
                    "seg": (x, y, x + w, y, x + w, y + h, x, y + h),
                    "obb": (x + w / 8, y, x + w, y + h / 8, x + 7 * w / 8, y + h, x, y + 7 * h / 8),
                    "pose": (x + w / 2, y + h / 2, w, h, x, y, 2, x + w, y, 2),
                }
                rows.append(f"{number} {' '.join(map(str, labels[shape]))}\n")
            (folder / split / "images" / f"{index}.ppm").write_bytes(f"P6 {width} {height} 255\n".encode() + pixels)
            (folder / split / "labels" / f"{index}.txt").write_text("".join(rows))
    skeleton = "kpt_shape: [2, 3]\nflip_idx: [1, 0]\n" if shape == "pose" else ""
    (folder / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: [red, green]\n{skeleton}")
    return folder


def losses_in(run: Path) -> list[float]:
    header, *rows = (line.split(",") for line in (run / "metrics.csv").read_text().splitlines())
    return [float(value) for row in rows if (value := row[header.index("loss")])]


class Trials:
    def __init__(self, folder: Path, device: str, log: TextIO, deadline: float) -> None:
        self.folder, self.device, self.log, self.deadline = folder, device, log, deadline
        self.on_gpu = device != "cpu"
        self.size = 160 if self.on_gpu else 64
        amounts = self.size, self.size * 3 // 4, 32 if self.on_gpu else 4, 2
        self.data = write_blocks(folder / "small", *amounts)
        self.data_by_shape = {shape: write_blocks(folder / shape, *amounts, shape) for shape in ("obb", "pose")}
        self.cards: list[Any] = []
        self.shared: tuple[object, ...] = ()  # for runs that go side by side
        self.host_losses: dict[str, float] = {}

    def seconds_left(self) -> float:
        return max(0.1, self.deadline - time.monotonic())

    @contextmanager
    def started(self, *words: object) -> Iterator["subprocess.Popen[str]"]:
        """Whatever happens, nothing of it outlives the block, and what it said is in the log."""
        command = [str(word) for word in words]
        with tempfile.TemporaryFile("w+") as said:
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=said, text=True, start_new_session=True)
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                said.seek(0)
                print(f"$ {' '.join(command)}\n{said.read()}", file=self.log, flush=True)

    def document_of(self, process: "subprocess.Popen[str]") -> Any:
        output = process.communicate(timeout=self.seconds_left())[0]
        assert output, f"exit code {process.returncode}, and no output: see the log"
        document = json.loads(output)
        errors = [one["message"] for one in document["diagnostics"] if one["severity"] == "error"]
        assert process.returncode == 0, f"exit code {process.returncode}: {'; '.join(errors)}"
        return document

    @contextmanager
    def run_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield Path(folder)

    def training(self, run: Path, *options: object, data: Path | None = None) -> tuple[object, ...]:
        usual = ("--weights", "none", "--size", self.size, "--device", self.device, *self.shared)
        model = str(options[options.index("--model") + 1]) if "--model" in options else ""
        own = self.data_by_shape.get(model.rpartition("-")[2], self.data)
        return LANNER, "train", data or own, "--out", run, *usual, *options, "--json"

    def train(self, run: Path, *options: object, data: Path | None = None) -> Any:
        with self.started(*self.training(run, *options, data=data)) as process:
            return self.document_of(process)

    def wait_for(self, file: Path, process: "subprocess.Popen[str]") -> None:
        while not file.exists():
            assert process.poll() is None, f"the run ended before it wrote {file.name}"
            assert time.monotonic() < self.deadline, "the time ran out"
            time.sleep(0.002)

    def doctor(self) -> str:
        with self.started(LANNER, "doctor", "--json") as process:
            document = json.loads(process.communicate(timeout=self.seconds_left())[0] or "null")
        assert document, "Lanner does not start: see the log"
        print(json.dumps(document, indent=1), file=self.log)
        self.cards = [gpu for gpu in document["gpus"] if gpu["trial"]["outcome"] == "passed"]
        assert self.cards or not self.on_gpu, (
            f"no card can be used: {[one['message'] for one in document['diagnostics']]}"
        )
        return "; ".join(f"{gpu['name']}, in {gpu['trial']['precision']}" for gpu in self.cards) or "the CPU"

    def first_loss(self, model: str, *options: object) -> float:
        """Of a step that is also evaluated."""
        with self.run_folder() as run:
            views = ("--views", 1) if "quick" in model else ()
            report = self.train(run, "--model", model, "--batch", 2, "--steps", 1, *views, *options)
            assert report["metrics"], "it was not evaluated"
            assert not [one for one in report["recoveries"] if one["kind"] != "step-in-fp32"], report["recoveries"]
            return losses_in(run)[0]

    def agrees(self, model: str, *options: str) -> str:
        if "bf16" in options and any(gpu["capability"] < 80 for gpu in self.cards):
            raise SkippedError("the card has no bf16")
        if not self.on_gpu and {"fp16", "bf16"} & set(options) and not model.startswith(("quick", "yolo")):
            raise SkippedError("a CPU may only emulate half precision, which takes minutes for this family")
        if model not in self.host_losses:
            self.host_losses[model] = self.first_loss(model, "--device", "cpu")
        wanted, loss = self.host_losses[model], self.first_loss(model, *options)
        text = f"the first loss is {loss:.5f}, and {wanted:.5f} on the CPU"
        assert math.isclose(loss, wanted, rel_tol=0.05 if {"fp16", "bf16"} & set(options) else 0.01), text
        return text

    def learns(self, model: str) -> str:
        steps, batch = (100, 8) if self.on_gpu else (12, 2)
        if "yolo" in model:  # its loss is divided by a quality that rises too, and so falls only later
            steps, batch = 200 if self.on_gpu else 120, 8 if self.on_gpu else 4
        with self.run_folder() as run:
            views = ("--views", 1) if "quick" in model else ()
            report = self.train(run, "--model", model, "--batch", batch, "--steps", steps, "--augment", "none", *views)
            losses = losses_in(run)
        first, last = (sum(part) / len(part) for part in (losses[: steps // 5], losses[-steps // 5 :]))
        text = (
            f"the loss goes from {first:.3f} to {last:.3f} in {steps} steps of {report['step_seconds']:.3f} s, "
            f"in {report['plan']['precision']}; AP50 {report['metrics']['bbox']['AP50']:.3f}"
        )
        assert last < first, text
        return text

    def resumes(self, model: str) -> str:
        steps = 30 if self.on_gpu else 12
        options = ("--model", model, "--batch", 2, "--steps", steps, "--eval-every", 0, "--deterministic")
        with self.run_folder() as whole, self.run_folder() as killed:
            self.train(whole, *options)
            with self.started(*self.training(killed, *options, "--checkpoint-every", 3)) as process:
                self.wait_for(killed / "last.safetensors", process)
            assert not (killed / "summary.json").exists(), "it had finished before it was killed"
            self.train(killed, *options)
            same = (whole / "last.safetensors").read_bytes() == (killed / "last.safetensors").read_bytes()
        assert same, "its weights differ from those of a run that was not killed"
        return "its weights have the same bits as those of a run that was not killed"

    def large_data(self) -> tuple[Path, str]:
        shutil.rmtree(self.folder / "large", ignore_errors=True)
        width, height = (1333, 800) if self.on_gpu else (96, 64)
        return write_blocks(self.folder / "large", width, height, 16, 20), f"{height}x{width}"

    def keeps_its_cap(self) -> str:
        data, size = self.large_data()
        model, budget = ("mask-rcnn-r50", 3072) if self.on_gpu else ("mask-rcnn-lite", 640)
        with self.run_folder() as run:
            options = ("--model", model, "--size", size, "--batch", 16, "--steps", 2, "--memory", f"{budget}MiB")
            report = self.train(run, *options, data=data)
        peak, at_a_time = report["memory"]["peak_bytes"] // MIB, report["plan"]["micro_batch"]
        text = f"{model} at batch 16 peaks at {peak} of {budget} MiB, {at_a_time} at a time"
        assert peak <= budget, text
        assert not report["recoveries"], report["recoveries"]
        return text

    def recovers(self) -> str:
        """Another program takes the card's memory between the plan and the first step."""
        data, size = self.large_data()
        options = ("--model", "faster-rcnn-lite", "--size", size, "--batch", 16, "--steps", 3)
        with self.run_folder() as run, self.started(*self.training(run, *options, data=data)) as process:
            self.wait_for(run / "recipe.yaml", process)
            os.killpg(process.pid, signal.SIGSTOP)
            holder = (HOG, self.device, 256 * MIB) if self.on_gpu else ("print(flush=True); input()",)
            with self.started(sys.executable, "-c", *holder) as hog:
                assert hog.stdout is not None
                assert hog.stdout.readline(), "the memory could not be taken: see the log"
                os.killpg(process.pid, signal.SIGCONT)
                report = self.document_of(process)
        if not self.on_gpu:
            raise SkippedError("the run was paused and finished, but only a card's memory can be taken from it")
        recovered = [one["message"] for one in report["recoveries"] if one["kind"] == "memory-recovered"]
        assert recovered, "it never ran out of memory"
        return str(recovered[-1])

    def deploys(self, model: str) -> str:
        if not self.on_gpu or importlib.util.find_spec("tensorrt") is None:
            raise SkippedError("it needs a card, and the package tensorrt")
        picture = self.data / "val" / "images" / "0.ppm"
        with self.run_folder() as run:
            self.train(run, "--model", model, "--batch", 8, "--steps", 200, "--augment", "none")
            file = run / "fixed.onnx"
            for words in (
                ("export", run, "--out", file, "--profile", "fixed"),
                ("predict", file, picture, "--out", run / "found", "--threshold", 0),
            ):
                with self.started(LANNER, *words, "--json") as process:
                    self.document_of(process)
            wanted = json.loads((run / "found" / "predictions.json").read_text())[0]
            with self.started(sys.executable, "-c", IN_TENSORRT, file, picture) as process:
                output = process.communicate(timeout=self.seconds_left())[0]
        assert process.returncode == 0, "see the log"
        left, top, _, _, score = json.loads(output)
        text = f"the best score is {score:.3f}, and {wanted['score']:.3f} in ONNX Runtime"
        assert abs(score - wanted["score"]) < 0.02, text
        assert math.dist((left, top), wanted["bbox"][:2]) < 2, "the best box is elsewhere than in ONNX Runtime"
        return text

    def benchmark(self, peer: str, script: str, model: str, *options: object) -> str:
        with self.started(sys.executable, "-c", f"import {peer}") as probe:
            if probe.wait(self.seconds_left()) != 0:
                raise SkippedError(f"{peer} is not installed")
        usual = ("--models", model, "--rounds", 1, "--device", self.device)
        with self.started(sys.executable, ROOT / "bench" / script, *usual, *options) as process:
            table = process.communicate(timeout=self.seconds_left())[0]
        assert process.returncode == 0, "see the log"
        return table.splitlines()[-1]

    def beside_torchvision(self, model: str) -> str:
        return self.benchmark("torchvision", "training_step.py", model, *(() if self.on_gpu else ("--try-out",)))

    def beside_rfdetr(self, model: str) -> str:
        return self.benchmark("rfdetr", "detr_speed.py", model, "--step-only")
