"""Checkpoints that detectron2 wrote, against its own detections. `make peer-check` runs this."""

import pickle
from types import SimpleNamespace

import pytest
import torch
import upstream
from test_checkpoints import SIZE, write_dataset
from upstream import lanner

pytest.importorskip("detectron2", reason="detectron2 is not installed: see `make peer-check`")

from detectron2 import model_zoo
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.engine import DefaultPredictor

CONFIGS = ["COCO-Detection/faster_rcnn_R_50_FPN_3x.yaml", "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_3x.yaml"]


@pytest.fixture(scope="module", params=CONFIGS)
def case(request, tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("detectron2")
    config = model_zoo.get_config(request.param)
    config.merge_from_list(["MODEL.DEVICE", "cpu", "MODEL.WEIGHTS", "", "MODEL.ROI_HEADS.NUM_CLASSES", 6])
    config.merge_from_list(["INPUT.MIN_SIZE_TEST", 320, "INPUT.MAX_SIZE_TEST", 500])
    predictor = DefaultPredictor(config)
    upstream.make_lifelike(predictor.model, pixel_scale=58)
    theirs = {}
    for image in upstream.sample_images(folder):
        found = predictor(upstream.pixels_of(image).flip(0).permute(1, 2, 0).numpy())["instances"]
        theirs[image] = found.pred_boxes.tensor, found.scores, found.pred_classes, found.get_fields().get("pred_masks")
    DetectionCheckpointer(predictor.model, str(folder)).save("model_final", iteration=9)
    return SimpleNamespace(folder=folder, weights=predictor.model.state_dict(), theirs=theirs)


def test_a_checkpoint_gives_its_detections(case):
    assert "from detectron2" in upstream.assert_same_detections(case.folder / "model_final.pth", case.theirs, *SIZE)


def test_so_does_the_model_zoos_form(case):
    arrays = {name: value.numpy() for name, value in case.weights.items()}
    (case.folder / "zoo.pkl").write_bytes(pickle.dumps({"model": arrays, "__author__": "a test"}, protocol=2))
    upstream.assert_same_detections(case.folder / "zoo.pkl", case.theirs, *SIZE)


def test_a_run_keeps_the_conventions_and_so_does_its_export(case, tmp_path):
    data = write_dataset(tmp_path / "data", min(case.theirs), [str(i) for i in range(6)])
    options = ("--batch", 1, "--steps", 1, "--lr", 1e-12, "--eval-every", 0, "--size", "288x288")
    lanner("train", data, "--out", tmp_path / "run", "--weights", case.folder / "model_final.pth", *options)
    on_shared_canvas = dict([min(case.theirs.items())])
    upstream.assert_same_detections(tmp_path / "run/last.safetensors", on_shared_canvas, *SIZE)
    assert lanner("export", tmp_path / "run", "--out", tmp_path / "model.onnx")["verification"]["detections"] > 100
