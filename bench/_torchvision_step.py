"""torchvision's side of training_step.py. See _peer_step.py."""

import torch
from _peer_step import Batch, Losses, Settings, serve
from safetensors.torch import load_file
from torchvision.models.detection import FasterRCNN, MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone


def main(settings: Settings) -> None:
    state = load_file(settings.weights)
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3)
    kind = MaskRCNN if "roi_heads.mask_predictor.conv5_mask.bias" in state else FasterRCNN
    model = kind(backbone, len(state["roi_heads.box_predictor.cls_score.bias"])).train()
    model.load_state_dict(state)
    del state
    model.transform.resize = lambda image, target: (image, target)  # the images have their size already

    def losses(batch: Batch) -> Losses:
        images, targets = batch
        wanted = [{key: value for key, value in one.items() if key != "masks" or kind is MaskRCNN} for one in targets]
        return dict(model(images, wanted))

    serve(settings, model.to(settings.device), losses, {"momentum": 0.9, "weight_decay": 1e-4})


if __name__ == "__main__":
    torch.manual_seed(0)
    main(Settings.given())
