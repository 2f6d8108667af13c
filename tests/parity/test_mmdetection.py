"""solov2-r50 and condinst-r50 against MMDetection's heads, where the definitions agree. `make peer-check` runs this."""

# ruff: noqa: E402
import sys
from unittest import mock

import plain_condinst
import plain_solov2
import probe
import pytest
import torch

pytest.importorskip("mmdet", reason="MMDetection is not installed; `make peer-check` installs it and runs these")

# These heads use none of mmcv's compiled operators on a CPU, but their package imports them all.
sys.modules["mmcv._ext"] = mock.MagicMock()

from mmdet.registry import MODELS
from mmdet.structures.mask import BitmapMasks
from mmdet.utils import register_all_modules
from mmengine import ConfigDict
from mmengine.structures import InstanceData

GROUP_NORM = {"type": "GN", "num_groups": 32}
FOCAL = {"type": "FocalLoss", "use_sigmoid": True}


def build(weights, names, **config):
    """`names` maps the start of each of the head's tensor names to Lanner's."""
    register_all_modules()
    head = MODELS.build(ConfigDict(config))
    state = {}
    for name, value in head.state_dict().items():
        start = next(start for start in names if name.startswith(start))
        own = value if name.endswith("num_batches_tracked") else weights[names[start] + name[len(start) :]]
        state[name] = own.detach().view(value.shape)
    head.load_state_dict(state)
    return head


def unit_names(theirs, ours, index=0, norm="gn"):
    return {f"{theirs}.conv.": f"{ours}.{index}.", f"{theirs}.{norm}.": f"{ours}.{index + 1}."}


def instances_of(case):
    return [
        InstanceData(bboxes=one.boxes, labels=one.classes, masks=BitmapMasks(masks.byte().numpy(), *case.canvas))
        for one, masks in zip(case.pictures, case.masks, strict=True)
    ]


@torch.no_grad()
def test_solov2_losses_and_matrix_nms(solov2):
    names = {"conv_cls.": "ins_head.cate_pred.", "conv_kernel.": "ins_head.kernel_pred."}
    names |= unit_names("mask_feature_head.conv_pred", "mask_head.conv_pred")
    for i in range(4):
        names |= unit_names(f"cls_convs.{i}", "ins_head.cate_tower", 3 * i)
        names |= unit_names(f"kernel_convs.{i}", "ins_head.kernel_tower", 3 * i)
        for j in range(3):
            names |= unit_names(
                f"mask_feature_head.convs_all_levels.{i}.conv{j}", f"mask_head.convs_all_levels.{i}.conv{j}"
            )
    head = build(
        solov2.weights,
        names,
        type="SOLOV2Head",
        num_classes=probe.CLASSES,
        in_channels=256,
        feat_channels=512,
        strides=[8, 8, 16, 32, 32],
        scale_ranges=((1, 96), (48, 192), (96, 384), (192, 768), (384, 2048)),
        mask_feature_head={
            "feat_channels": 128,
            "start_level": 0,
            "end_level": 3,
            "out_channels": 256,
            "norm_cfg": GROUP_NORM,
        },
        test_cfg={
            "nms_pre": 500,
            "score_thr": 0.1,
            "mask_thr": 0.5,
            "filter_thr": 0.05,
            "kernel": "gaussian",
            "sigma": 2.0,
            "max_per_img": 100,
        },
    )
    ours, outputs = probe.run_probe(solov2.folder, solov2.model, "tuned"), head(solov2.levels)
    losses = head.loss_by_feat(*outputs, instances_of(solov2), [{}, {}])
    # It divides the mask loss by the positive cells, and the definition by the pairs of a cell and an object.
    targets = [plain_solov2.targets(picture, solov2.canvas) for picture in solov2.pictures]
    cells_per_pair = sum((labels >= 0).sum() for labels, _ in targets) / sum(len(pairs) for _, pairs in targets)
    probe.assert_same_losses(ours, {"class": losses["loss_cls"], "mask": losses["loss_mask"] * cells_per_pair})

    shapes = [{"img_shape": one.pixels.shape[1:], "ori_shape": one.pixels.shape[1:]} for one in solov2.pictures]
    for image, theirs in enumerate(head.predict_by_feat(*outputs, shapes)):
        assert ours["counts"][image] == len(theirs.scores) > 20
        torch.testing.assert_close(ours["scores"][image, : len(theirs.scores)], theirs.scores, rtol=0, atol=1e-4)


@torch.no_grad()
def test_condinst_targets_and_losses(condinst):
    """Its box loss is left out: MMDetection's IoU lacks the 1 that the definition adds."""
    own = plain_condinst.HEAD
    names = {"conv_cls.": f"{own}.cls_logits.", "conv_reg.": f"{own}.bbox_pred.", "conv_centerness.": f"{own}.ctrness."}
    names |= {
        "scales.": f"{own}.scales.",
        "controller.": "controller.",
        "mask_feature_head.conv_pred.": "mask_branch.tower.4.",
    }
    for i in range(4):
        names |= unit_names(f"cls_convs.{i}", f"{own}.cls_tower", 3 * i) | unit_names(
            f"reg_convs.{i}", f"{own}.bbox_tower", 3 * i
        )
        names |= unit_names(f"mask_feature_head.convs_all_levels.{i}.conv{i}", f"mask_branch.refine.{i}", norm="bn")
        names |= unit_names(f"mask_feature_head.conv_branch.{i}", f"mask_branch.tower.{i}", norm="bn")
    boxes = build(
        condinst.weights,
        names,
        type="CondInstBboxHead",
        num_classes=probe.CLASSES,
        in_channels=256,
        strides=[8, 16, 32, 64, 128],
        norm_on_bbox=True,
        centerness_on_reg=True,
        center_sampling=True,
        conv_bias=True,
        loss_cls=FOCAL,
        loss_bbox={"type": "GIoULoss"},
    )
    masks = build(
        condinst.weights,
        names,
        type="CondInstMaskHead",
        max_masks_to_train=10_000,
        mask_feature_head={
            "in_channels": 256,
            "feat_channels": 128,
            "start_level": 0,
            "end_level": 2,
            "out_channels": 8,
            "mask_stride": 8,
            "norm_cfg": {"type": "BN"},
        },
        loss_mask={"type": "DiceLoss", "eps": 5e-6},
    )
    ours = probe.run_probe(condinst.folder, condinst.model, "tuned")
    losses = boxes.loss_by_feat(*boxes(condinst.levels), instances_of(condinst), [{}, {}])
    positives = boxes.get_positive_infos()
    losses |= masks.loss_by_feat(*masks(condinst.levels, positives), instances_of(condinst), [{}, {}], positives)
    assert [len(one) for one in positives] == [int((ours[f"labels.{image}"] >= 0).sum()) for image in range(2)]
    probe.assert_same_losses(
        ours, {"class": losses["loss_cls"], "centreness": losses["loss_centerness"], "mask": losses["loss_mask"]}
    )
