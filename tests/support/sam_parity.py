"""Checks `Sam` against transformers' own processors, which need torchvision.

Usage: `python -m tests.support.sam_parity CHECKPOINT`
"""

import sys

import numpy as np
import torch
import transformers
from PIL import Image

from skills.models import png
from skills.models.sam_model import Sam, fill_holes

SIZE, ROW, COL = (240, 320), 70, 250


def check(ours, scores, masks):
    order = scores.argsort(descending=True)[: len(ours)]
    np.testing.assert_allclose([score for score, _ in ours], scores[order], atol=1e-4)
    differing = np.array([mask for _, mask in ours]) != masks[order].numpy()
    assert differing.mean() < 1e-3, differing.mean()
    assert 0 < ours[0][1].mean() < 1


@torch.inference_mode()
def as_meta_detects(model, inputs, size):
    """Scores and masks by the steps of Meta's own code, run on transformers' model.

    A box that is labelled as padding makes it run the geometry encoder on no box, as Meta's does.
    """
    padding = {"input_boxes": torch.zeros(1, 1, 4), "input_boxes_labels": torch.tensor([[-10]])}
    output = model(**inputs, **padding)
    masks = torch.nn.functional.interpolate(output.pred_masks, size, mode="bilinear").sigmoid()
    return output.pred_logits[0].sigmoid() * output.presence_logits[0].sigmoid(), masks[0] > 0.5


@torch.inference_mode()
def main(source):
    tiles = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    image = Image.fromarray(tiles).resize(SIZE[::-1], Image.Resampling.NEAREST)
    sam, encoded = Sam(source), png.encode(np.asarray(image))
    side = sam.pixel_values(encoded).shape[-1]
    if sam.takes_text:
        images = transformers.Sam3ImageProcessor(size={"height": side, "width": side})
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        processor = transformers.Sam3Processor(images, tokenizer)
        inputs = processor(image, text="red tile", return_tensors="pt")
        model = transformers.Sam3Model.from_pretrained(source)
        check(sam.of_text(encoded, SIZE, "red tile"), *as_meta_detects(model, inputs, SIZE))
        processor, model = transformers.Sam3TrackerProcessor(images), transformers.Sam3TrackerModel
    else:
        processor, model = (
            transformers.Sam2Processor.from_pretrained(source),
            transformers.Sam2Model,
        )
    inputs = processor(image, input_points=[[[[COL, ROW]]]], return_tensors="pt")
    np.testing.assert_allclose(sam.pixel_values(encoded), inputs["pixel_values"], atol=1e-5)
    output = model.from_pretrained(source)(**inputs)
    logits = (
        fill_holes(output.pred_masks[0, 0])[None, None] if sam.takes_text else output.pred_masks
    )
    (masks,) = processor.post_process_masks(logits, [SIZE])
    check(sam.at_point(encoded, SIZE, ROW, COL), output.iou_scores[0, 0], masks[0])


if __name__ == "__main__":
    main(sys.argv[1])
