"""SOLOv2's and CondInst's seeded cases, which both the plain implementations and MMDetection are compared on."""

from types import SimpleNamespace

import plain_condinst
import plain_solov2
import probe
import pytest
import torch
from torchvision.ops.feature_pyramid_network import LastLevelP6P7


def start_case(tmp_path_factory, model, **pyramid):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp(model)
    weights = probe.starting_weights(folder, model)
    pictures = [probe.draw_picture(608, 430), probe.draw_picture(500, 448, objects=3)]
    levels = probe.imagenet_pyramid(weights, pictures, **pyramid)
    masks = [probe.padded(picture.masks, (448, 608)) for picture in pictures]
    return SimpleNamespace(
        model=model, folder=folder, weights=weights, pictures=pictures, levels=levels, masks=masks, canvas=(448, 608)
    )


@pytest.fixture(scope="session")
def solov2(tmp_path_factory):
    case = start_case(tmp_path_factory, "solov2-r50")
    # So that a few hundred cells pass the threshold, as after training.
    with torch.no_grad():
        case.weights["ins_head.cate_pred.weight"].mul_(3)
        logits = plain_solov2.by_cell(plain_solov2.heads(case.weights, case.levels)[0])
        case.weights["ins_head.cate_pred.bias"].add_(-2.197 - logits.quantile(0.98))
    probe.write_inputs(case.folder, case.weights, case.pictures)
    return case


@pytest.fixture(scope="session")
def condinst(tmp_path_factory):
    case = start_case(tmp_path_factory, "condinst-r50", returned_layers=[2, 3, 4], extra_blocks=LastLevelP6P7(256, 256))
    with torch.no_grad():
        case.weights[f"{plain_condinst.HEAD}.cls_logits.weight"].mul_(3)
        logits = plain_condinst.box_head(case.weights, case.levels)[0]
        case.weights[f"{plain_condinst.HEAD}.cls_logits.bias"].add_(-2.2 - logits.quantile(0.99))
    probe.write_inputs(case.folder, case.weights, case.pictures)
    return case
