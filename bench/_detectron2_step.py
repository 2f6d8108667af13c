"""detectron2's side of training_step.py, set to torchvision's pixels and strides. See _peer_step.py."""

import re

import torch
from _peer_step import Batch, Losses, Settings, serve
from detectron2 import model_zoo
from detectron2.modeling import build_model
from detectron2.structures import BitMasks, Boxes, Instances
from detectron2.utils.events import EventStorage
from safetensors.torch import load_file


def their_name(name: str) -> str:
    """Of the backbone and the pyramid. The heads are new on both sides."""
    name = re.sub(r"body\.layer(\d)", lambda found: f"bottom_up.res{int(found[1]) + 1}", name)
    name = re.sub(r"fpn\.inner_blocks\.(\d)\.0", lambda found: f"fpn_lateral{int(found[1]) + 2}", name)
    name = re.sub(r"fpn\.layer_blocks\.(\d)\.0", lambda found: f"fpn_output{int(found[1]) + 2}", name)
    name = re.sub(r"bn(\d)", r"conv\1.norm", name).replace("body", "bottom_up.stem")
    return name.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")


def main(settings: Settings) -> None:
    state = load_file(settings.weights)
    config = model_zoo.get_config("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml")
    config.MODEL.DEVICE = settings.device
    config.MODEL.MASK_ON = "roi_heads.mask_predictor.conv5_mask.bias" in state
    config.MODEL.ROI_HEADS.NUM_CLASSES = len(state["roi_heads.box_predictor.cls_score.bias"]) - 1
    config.MODEL.RESNETS.STRIDE_IN_1X1 = False
    config.MODEL.PIXEL_MEAN, config.MODEL.PIXEL_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    model = build_model(config).train()
    backbone = {their_name(name): value for name, value in state.items() if name.startswith("backbone")}
    assert not model.load_state_dict(backbone, strict=False).unexpected_keys
    del state, backbone

    def losses(batch: Batch) -> Losses:
        inputs = []
        for image, target in zip(*batch, strict=True):
            fields = {
                "gt_boxes": Boxes(target["boxes"]),
                "gt_classes": target["labels"] - 1,
                "gt_masks": BitMasks(target["masks"]),
            }
            inputs.append({"image": image, "instances": Instances(image.shape[1:], **fields)})
        with EventStorage():
            return dict(model(inputs))

    serve(settings, model, losses, {"momentum": 0.9, "weight_decay": 1e-4})


if __name__ == "__main__":
    torch.manual_seed(0)
    main(Settings.given())
