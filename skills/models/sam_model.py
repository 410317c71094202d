"""SAM 3 and SAM 2.1 on transformers. Images are prepared here, so torchvision is not needed."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch
import transformers
from scipy import ndimage
from torch.nn.functional import interpolate, pad

from rpent.errors import BadInput
from skills.models import png
from skills.models.pretrained import DEVICE, Checkpoint
from skills.models.vision import MAX_MATCHES, Candidates

# Each model's means and deviations of red, green and blue.
_SAM2_COLOURS = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_SAM3_COLOURS = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
# Encoding an image takes fifty times as long as a prompt, so two cameras' worth are cached.
_IMAGES_KEPT = 2
# A hole is measured in pixels of the model's own mask, which is 288 across.
_LARGEST_HOLE, _FILLED_LOGIT = 256, 10.0


class Sam:
    """A loaded SAM. SAM 3 has two models: a tracker for points, and a detector for text."""

    def __init__(self, source: str) -> None:
        checkpoint = Checkpoint(source, ("sam3_video", "sam2_video", "sam2"))
        self.takes_text = checkpoint.model_type == "sam3_video"
        if self.takes_text:
            self._tracker = checkpoint.model(transformers.Sam3TrackerModel, torch.float32)
            self._detector = checkpoint.model(transformers.Sam3Model, torch.float32)
            self._tokenizer = checkpoint.part(transformers.AutoTokenizer)
            # With no files to read, transformers makes a tokenizer that knows no word.
            if len(self._tokenizer) <= len(self._tokenizer.all_special_tokens):
                raise BadInput(f"{source} lacks SAM 3's tokenizer. Give a whole checkpoint.")
        else:
            self._tracker = checkpoint.model(transformers.Sam2Model, torch.float32)
        self._side: int = self._tracker.config.prompt_encoder_config.image_size
        self._features = functools.lru_cache(_IMAGES_KEPT)(self._read)

    def at_point(self, image: str, size: tuple[int, int], row: int, col: int) -> Candidates:
        """Three candidate masks of a click, such as a label, its bottle, and that with its cap."""
        point = [col * self._side / size[1], row * self._side / size[0]]
        with torch.inference_mode():
            output = self._tracker(
                image_embeddings=self._features(image, for_text=False),
                input_points=torch.tensor([[[point]]], device=DEVICE),
            )
            logits = output.pred_masks[0, 0]
            logits = fill_holes(logits) if self.takes_text else logits
            return _best(output.iou_scores[0, 0], logits, size)

    def of_text(self, image: str, size: tuple[int, int], text: str) -> Candidates:
        """The things that match a phrase."""
        limit = self._detector.config.text_config.max_position_embeddings
        tokens = self._tokenizer(text, padding="max_length", max_length=limit, return_tensors="pt")
        if (count := tokens.input_ids.shape[1]) > limit:
            raise BadInput(
                f"The prompt has {count} tokens, and SAM 3 takes {limit}. Give a short noun "
                "phrase, like 'red mug'."
            )
        with torch.inference_mode():
            vision = self._features(image, for_text=True)
            tokens = tokens.to(DEVICE)
            prompt = self._detector.get_text_features(
                input_ids=tokens.input_ids, attention_mask=tokens.attention_mask, return_dict=True
            )
            prompt.pooler_output = torch.cat([prompt.pooler_output, self._no_boxes(vision)], dim=1)
            output = self._detector(
                vision_embeds=vision,
                text_embeds=prompt,
                attention_mask=pad(tokens.attention_mask, (0, 1), value=1),
            )
            scores = output.pred_logits[0].sigmoid() * output.presence_logits[0].sigmoid()
            return _best(scores, output.pred_masks[0], size)

    def pixel_values(self, image: str) -> Any:
        """(1, 3, side, side), as transformers' own processors make it."""
        rgb = torch.from_numpy(png.decode(image, "image_base64")).permute(2, 0, 1)[None]
        square = interpolate(rgb, (self._side, self._side), mode="bilinear", antialias=True)
        colours = torch.tensor(_SAM3_COLOURS if self.takes_text else _SAM2_COLOURS)
        mean, deviation = colours[..., None, None]
        return ((square / 255 - mean) / deviation).to(DEVICE)

    def _no_boxes(self, vision: Any) -> Any:
        """(1, 1, width): the geometry encoder's class token, for a prompt that has no box.

        Meta's SAM 3 appends it to every phrase. transformers leaves it out unless it is given a
        box, which it encodes with torchvision.
        """
        encoder = self._detector.geometry_encoder
        # The detector does not use the coarsest level of the feature pyramid.
        features, positions = (
            levels[-2].flatten(2).transpose(1, 2)
            for levels in (vision.fpn_hidden_states, vision.fpn_position_encoding)
        )
        token = encoder.prompt_layer_norm(encoder.final_proj(encoder.cls_embed.weight[None]))
        for layer in encoder.layers:
            token = layer(token, features, positions, None)
        return encoder.output_layer_norm(token)

    def _read(self, image: str, for_text: bool) -> Any:
        if for_text:
            return self._detector.get_vision_features(self.pixel_values(image))
        return self._tracker.get_image_embeddings(self.pixel_values(image))


def fill_holes(logits: Any) -> Any:
    """Masks' logits (N, h, w) with their small holes filled, as Meta's SAM 3 does for a click."""
    filled = logits.clone()
    for mask in filled:
        gaps, _ = ndimage.label((mask <= 0).cpu().numpy(), np.ones((3, 3)))
        small = (gaps > 0) & (np.bincount(gaps.ravel())[gaps] <= _LARGEST_HOLE)
        mask[torch.from_numpy(small).to(mask.device)] = _FILLED_LOGIT
    return filled


def _best(scores: Any, logits: Any, size: tuple[int, int]) -> Candidates:
    """The best masks at full size. `logits` (N, h, w) are above 0 on the object."""
    top = scores.topk(min(MAX_MATCHES, len(scores)))
    masks = interpolate(logits[top.indices][None], size, mode="bilinear")[0] > 0
    return list(zip(top.values.tolist(), masks.cpu().numpy(), strict=True))
