"""RF-DETR as a user meets it. A run's weights, under the publisher's names, stand in for the publisher's files."""

import argparse
import json

import onnx
import pytest
import torch
from blobs import QUICK, write_blobs
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import lanner as package

MODEL = "rf-detr-seg-nano"
TINY = ("--size", 48, "--batch", 2)
HUB_FILE = f"cache/weights/Roboflow/{MODEL}/model.safetensors"


@pytest.fixture(scope="module")
def trained(run_of):
    """A folder with `data` and a `run` from scratch, and the run's report."""
    return run_of(MODEL)


def found_by(lanner, model, *options):
    """Each detection's class, id and score."""
    lanner("predict", model, "data/val/images/1.jpg", "--out", "found", "--threshold", 0, "--no-pictures", *options)
    found = json.loads((lanner.folder / "found/predictions.json").read_text())
    return [(one["class"], one["class_id"], one["score"]) for one in found]


@pytest.fixture(scope="module")
def own_detections(trained):
    """With the network's own scores, which are all that another trainer's file has."""
    file = trained[0].folder / "run/best.safetensors"
    model = json.loads(safe_open(file, "pt").metadata()["lanner_model"]) | {"calibration": []}
    metadata = {"format_version": "1", "lanner_model": json.dumps(model)}
    save_file(load_file(file), trained[0].folder / "bare.safetensors", metadata)
    found = found_by(trained[0], "bare.safetensors")
    assert {name for name, _, _ in found} == {"red", "green"}
    return found


def their_tensors(trained, rows):
    """The class layers have these of the run's rows, of which 0 is the spare one, 1 red and 2 green."""
    tensors = {"backbone.0.encoder.encoder.embeddings.mask_token": torch.zeros(1, 384)}
    for name, value in load_file(trained[0].folder / "run/best.safetensors").items():
        theirs = name.replace("backbone.", "backbone.0.encoder.encoder.").replace(
            "projector.", "backbone.0.projector.stages.0."
        )
        tensors[theirs] = value[rows] if "class_embed" in name else value
    return tensors


@pytest.fixture
def desk(trained, lanner):
    (lanner.folder / "data").symlink_to(trained[0].folder / "data")
    return lanner


def publish(trained, lanner):
    """Red is COCO's cat, and green its toothbrush. The table of positions has the model's usual size."""
    tensors = their_tensors(trained, [{17: 1, 90: 2}.get(row, 0) for row in range(91)])
    tensors["class_embed.bias"][[row for row in range(91) if row not in (17, 90)]] = -30
    name = "backbone.0.encoder.encoder.embeddings.position_embeddings"
    grid = tensors[name][:, 1:].unflatten(1, (4, 4)).movedim(3, 1)
    larger = torch.nn.functional.interpolate(grid, 26, mode="bicubic").flatten(2).mT
    tensors[name] = torch.cat([tensors[name][:, :1], larger], 1)
    (lanner.folder / HUB_FILE).parent.mkdir(parents=True)
    save_file(tensors, lanner.folder / HUB_FILE)
    return tensors


def test_it_learns_boxes_and_masks_and_eval_agrees(trained):
    lanner, report = trained
    assert report["metrics"]["bbox"]["AP50"] > 0.3
    assert report["metrics"]["segm"]["AP50"] > 0.3
    assert lanner.json("eval", "run", "data")["metrics"] == report["metrics"]


@pytest.mark.parametrize(
    ("rows", "settings", "ids"),
    [
        ([1, 2, 0], {"args": {"class_names": ["red", "green"]}, "model_config": {"num_windows": 1}}, [0, 1]),
        ([0, 1, 2], {"args": argparse.Namespace(class_names=["red", "green"], num_classes=3, num_windows=1)}, [1, 2]),
        ([1, 2], {"args": argparse.Namespace(class_names=["red", "green"], num_classes=2, num_windows=1)}, [0, 1]),
    ],
    ids=["spare row last", "spare row first", "no spare row"],
)
def test_a_checkpoints_classes_keep_their_names(trained, own_detections, desk, rows, settings, ids):
    torch.save({"model": their_tensors(trained, rows), **settings}, desk.folder / "best.pth")
    assert found_by(desk, "best.pth") == [(name, ids[index], score) for name, index, score in own_detections]


def test_lightnings_checkpoint_is_read_too(trained, own_detections, desk):
    tensors = {f"model._orig_mod.{name}": value for name, value in their_tensors(trained, [1, 2, 0]).items()}
    tensors["model._orig_mod._kp_active_mask"] = torch.zeros(0, 0, dtype=torch.bool)
    torch.save({"state_dict": tensors, "model_config": {"num_windows": 1}}, desk.folder / "last.ckpt")
    assert found_by(desk, "last.ckpt", "--classes", "red,green") == own_detections


def test_a_name_stands_for_the_coco_weights(trained, desk, monkeypatch):
    photo = "data/val/images/1.jpg"
    assert desk("predict", MODEL, photo, "--out", "found", "--json", expect=3).codes == ["download-failed"]
    assert MODEL in desk("eval", "yolov6-n", "data", "--json", expect=1).diagnostic("no-weights")["help"]
    publish(trained, desk)
    assert found_by(desk, MODEL, "--size", 48)[0][:2] in [("cat", 17), ("toothbrush", 90)]
    metrics = desk.json("eval", MODEL, "data", "--size", 48, "--class-map", "red=cat,green=toothbrush")["metrics"]
    assert metrics["bbox"]["AP50"] > 0.5 * trained[1]["metrics"]["bbox"]["AP50"]
    assert desk.json("export", MODEL, "--size", 48, "--out", "coco.onnx")["classes"][16] == "cat"
    monkeypatch.setenv("LANNER_CACHE", str(desk.folder / "cache"))
    assert package.load(MODEL).classes[16] == "cat"
    (desk.folder / MODEL).symlink_to(trained[0].folder / "run")
    monkeypatch.chdir(desk.folder)
    assert package.load(MODEL).classes == ["red", "green"]


def test_a_run_from_coco_keeps_the_rows_of_shared_classes(trained, desk):
    theirs = publish(trained, desk)
    words = ("--model", MODEL, *TINY, "--steps", 1, "--lr", 1e-12, "--eval-every", 0, "--class-map", "green=Toothbrush")
    assert desk.json("train", "data", "--out", "run", *words)["recipe"]["weights"] == "coco"
    own = load_file(desk.folder / "run/last.safetensors")
    for name in "class_embed.weight", "transformer.enc_out_class_embed.12.weight":
        torch.testing.assert_close(own[name][[0, 2]], theirs[name][[0, 90]])
        assert (own[name][1] - theirs[name]).abs().amax(1).min() > 0.01


@pytest.mark.parametrize("fault", ["one more", "one fewer", "a layer fewer", "no settings"])
def test_loading_is_strict(trained, desk, fault):
    tensors = their_tensors(trained, [1, 2, 0])
    cause = {"one more": "extra.bias", "one fewer": "enc_out_class_embed.7.bias", "a layer fewer": "3 decoder layers"}
    if fault == "one more":
        tensors["extra.bias"] = torch.zeros(1)
    gone = {"one fewer": "enc_out_class_embed.7.bias", "a layer fewer": "decoder.layers.3."}.get(fault, "nothing")
    settings = {} if fault == "no settings" else {"model_config": {"num_windows": 1}}
    torch.save(
        {"model": {name: value for name, value in tensors.items() if gone not in name}, **settings},
        desk.folder / "a.pth",
    )
    for words in ("eval", "a.pth", "data"), ("plan", "data", "--weights", "a.pth", "--class-map", "green=red", *TINY):
        assert cause.get(fault, "windows") in desk(*words, "--json", expect=1).diagnostic("weights-mismatch")["message"]


def test_without_coco_it_starts_from_dinov2_and_says_so(trained, desk):
    own = load_file(trained[0].folder / "run/best.safetensors")
    backbone = {name[9:]: value for name, value in own.items() if name.startswith("backbone.")}
    backbone["embeddings.patch_embeddings.projection.weight"] = torch.full((384, 3, 14, 14), 0.01)
    backbone["embeddings.position_embeddings"] = torch.full((1, 1 + 37 * 37, 384), 0.5)
    file = desk.folder / "cache/weights/facebook/dinov2-small/model.safetensors"
    file.parent.mkdir(parents=True)
    save_file(backbone, file)
    words = ("--model", "rf-detr-nano", *TINY, "--steps", 1, "--lr", 1e-12, "--eval-every", 0, "--json")
    result = desk("train", "data", "--out", "run", *words)
    assert "DINOv2" in result.diagnostic("no-coco-weights")["message"]
    assert result.json["recipe"]["weights"] == "dinov2"
    start = load_file(desk.folder / "run/last.safetensors")
    kernel = start["backbone.embeddings.patch_embeddings.projection.weight"]
    assert kernel.shape == (384, 3, 16, 16)
    assert kernel[0].sum() == pytest.approx(3 * 14 * 14 * 0.01, rel=1e-4)  # so a flat patch gives what it gave
    torch.testing.assert_close(start["backbone.embeddings.position_embeddings"], torch.full((1, 17, 384), 0.5))


def test_more_objects_than_queries(lanner):
    data = write_blobs(lanner.folder / "data", splits=(("train", 2), ("val", 1)), size=(200, 200), outlines=True)
    corners = [(x / 12, y / 12) for x in range(11) for y in range(11)]
    Image.effect_mandelbrot((200, 200), (-2, -1, 1, 1), 9).save(data / "val/images/0.jpg")  # or it would be a near copy
    for split in "train", "val":
        rows = (f"0 {x} {y} {x + 0.07} {y} {x} {y + 0.07}\n" for x, y in corners)
        (data / split / "labels/0.txt").write_text("".join(rows))
    result = lanner("train", data, "--out", "run", "--model", MODEL, *QUICK, "--size", 132, "--steps", 1, "--json")
    assert result.diagnostic("more-objects-than-queries")["count"] == 1
    assert (result.json["status"], result.json["recoveries"]) == ("finished", [])


def test_exported_files_find_what_the_model_does(trained):
    lanner, _ = trained
    for profile in "standard", "epd":
        verification = lanner.json(
            "export", "run", "--out", f"{profile}.onnx", "--profile", profile, "--row-per-class"
        )["verification"]
        assert verification["detections"] > verification["unmatched"] == 0
        onnx.checker.check_model(lanner.folder / f"{profile}.onnx", full_check=True)
    assert onnx.load(lanner.folder / "standard.onnx").opset_import[0].version == 11
    # At the model's own size, so that both see the same pixels.
    write_blobs(lanner.folder / "small", splits=(("train", 2), ("val", 12)), size=(48, 48), outlines=True)
    metrics = lanner.json("eval", "standard.onnx", "small")["metrics"]
    assert metrics["bbox"]["AP50"] > 0.2
    for kind, wanted in lanner.json("eval", "run", "small")["metrics"].items():
        assert metrics[kind]["AP50"] == pytest.approx(wanted["AP50"], abs=0.02)
    assert lanner.json("eval", "epd.onnx", "data")["metrics"]["segm"]["AP50"] > 0.3
    assert lanner("export", "run", "--out", "raw.onnx", "--raw", "--json", expect=2).codes == ["not-supported"]
