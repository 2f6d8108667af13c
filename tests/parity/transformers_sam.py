"""The transformers library's SAM 2.1 tiny, for pictures of a given side."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file


def sam_at(side: int, weights: Path | None = None) -> Any:
    """It always answers a prompt with its first mask, however unstable that is."""
    from transformers import Sam2Config, Sam2Model

    config: Any = Sam2Config()
    config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    model: Any = Sam2Model(config)
    if weights:
        assert not model.load_state_dict(load_file(weights), strict=False).missing_keys
    return model.eval()
