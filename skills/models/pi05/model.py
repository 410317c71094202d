"""Pi0.5 inference: from one observation to one chunk of actions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from rpent.errors import BadInput
from skills.models.contract import Observation
from skills.models.pi05.embodiments import Array, Embodiment
from skills.models.pi05.inputs import Tokenizer, pixels
from skills.models.pi05.statistics import ActionRange
from skills.models.pi05.weights import load_network


class Pi05:
    """A loaded Pi0.5 checkpoint, with its tokenizer and action statistics."""

    def __init__(
        self,
        embodiment: Embodiment,
        weights: Sequence[Path],
        action_range: ActionRange,
        tokenizer: Path,
        denoising_steps: int,
        dtype: str | None = None,
    ) -> None:
        """`dtype` is PaliGemma's. The small action expert, which needs precision, keeps float32."""
        self.embodiment = embodiment
        self._range = action_range
        self._denoising_steps = denoising_steps
        self._tokenizer = Tokenizer(tokenizer)
        network = load_network(weights, embodiment.horizon)
        self._config = network.config.vlm_config
        self.noise_shape = (embodiment.horizon, network.config.max_action_dim)
        # An embedding may be padded with a few rows that no text reaches.
        if not 0.99 <= len(self._tokenizer) / self._config.text_config.vocab_size <= 1:
            raise BadInput(
                f"{tokenizer} has {len(self._tokenizer)} tokens, but the checkpoint has "
                f"{self._config.text_config.vocab_size}. Use the tokenizer it was trained with."
            )
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.dtype = dtype or ("bfloat16" if self.device == "cuda" else "float32")
        # Casting the module would also round its rotary frequencies, which are buffers.
        for parameter in network.model.vlm.parameters():
            parameter.data = parameter.data.to(getattr(torch, self.dtype))
        self._network = network.to(self.device)

    def predict(self, observation: Observation, noise: Array | None = None) -> Array:
        """(steps, action_dim). `noise`, of `noise_shape`, is where denoising starts."""
        vision = self._config.vision_config
        views = np.stack(
            [pixels(view, vision.image_size) for view in self.embodiment.views(observation)]
        )
        patches = len(views) * (vision.image_size // vision.patch_size) ** 2
        tokens = [self._config.image_token_id] * patches
        tokens += self._tokenizer(observation["task_descriptions"])
        if noise is None:
            noise = np.random.default_rng().standard_normal(self.noise_shape)
        outputs = self._network.sample_actions(
            input_ids=self._batch(tokens, torch.long),
            attention_mask=self._batch([1] * len(tokens), torch.long),
            pixel_values=self._batch(views, torch.float32),
            pixel_attention_mask=self._batch([True] * len(views), torch.bool),
            noise=self._batch(noise, torch.float32),
            num_steps=self._denoising_steps,
        )
        actions = self._range.unnormalised(outputs[0, : self.embodiment.steps].cpu().numpy())
        return self.embodiment.to_native(actions, observation["states"]).astype(np.float32)

    def _batch(self, values: object, dtype: torch.dtype) -> torch.Tensor:
        return torch.tensor(values, dtype=dtype, device=self.device)[None]
