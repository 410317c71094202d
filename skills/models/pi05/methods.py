"""A policy's RPC methods, under each name and in each format that RPent has used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rpent.errors import BadInput, unknown
from rpent.rpc.program import Backend
from skills.models import png
from skills.models.contract import Contract, Observation, as_numbers, fits
from skills.models.pi05.embodiments import Array

if TYPE_CHECKING:
    from skills.models.pi05.model import Pi05


def backend(model: Pi05) -> Backend:
    contract = model.embodiment.contract
    declared = contract.declaration(
        horizon=model.embodiment.steps,
        config_name=model.embodiment.config_name,
        device=model.device,
        dtype=model.dtype,
    )

    def predict(obs: Any, options: Any = None) -> Array:
        batch = _observations(obs, contract)
        noises = _noises(options or {}, (len(batch), *model.noise_shape))
        return np.stack([model.predict(*pair) for pair in zip(batch, noises, strict=True)])

    def predict_from_pngs(
        instruction: Any = "", images: Any = None, state: Any = None, mode: str = "eval"
    ) -> dict[str, Any]:
        obs = {**_decoded(images), "states": state, "task_descriptions": [instruction]}
        actions = predict(obs, {"mode": mode})
        return {"actions": actions.tolist(), "shape": list(actions.shape), "dtype": "float32"}

    def reset() -> dict[str, bool]:
        """Pi0.5 remembers nothing between chunks."""
        return {"ok": True}

    return Backend(
        methods={"vla.predict": predict, "vla_infer": predict, "predict": predict_from_pngs},
        immediate={"vla_load": lambda: declared, "vla.reset": reset, "vla_reset": reset},
        declares=declared,
    )


def _observations(obs: Any, contract: Contract) -> list[Observation]:
    """Check a batch and split it. openpi would pad a short state and say nothing."""
    texts = obs.get("task_descriptions") if isinstance(obs, Mapping) else None
    if not isinstance(texts, list | tuple) or not texts:
        raise BadInput(
            f"An observation has {', '.join(contract.observation)} and task_descriptions, which "
            "is a list with one instruction for each item of the batch."
        )
    if bad := [text for text in texts if not isinstance(text, str) or not text.strip()]:
        raise BadInput(f"The instruction is {bad[0]!r:.40}. Say in words what to do.")
    arrays = {
        key: _array(key, obs.get(key), (len(texts), *shape))
        for key, shape in contract.observation.items()
    }
    return [
        {"task_descriptions": text, **{key: array[index] for key, array in arrays.items()}}
        for index, text in enumerate(texts)
    ]


def _noises(options: Any, shape: tuple[int, ...]) -> Sequence[Array | None]:
    if not isinstance(options, Mapping):
        raise BadInput(f"options is {options!r:.40}. Give an object, like {{'mode': 'eval'}}.")
    if stray := sorted(options.keys() - {"mode", "noise"}):
        raise unknown("option", stray[0], ["mode", "noise"])
    if options.get("mode", "eval") != "eval":
        raise unknown("mode", options["mode"], ["eval"])
    if options.get("noise") is None:
        return [None] * shape[0]
    return list(_array("noise", options["noise"], shape))


def _array(name: str, value: Any, shape: Sequence[int | None]) -> Array:
    wanted = f"[{', '.join('any' if size is None else str(size) for size in shape)}]"
    if (array := as_numbers(value)) is None:
        raise BadInput(f"{name} is {value!r:.40}. Give numbers, in the shape {wanted}.")
    if not (array.size and fits(array.shape, shape)):
        raise BadInput(f"{name} has the shape {list(array.shape)}. This policy takes {wanted}.")
    if name.endswith("_images") and array.dtype != np.uint8:
        raise BadInput(f"{name} holds {array.dtype}. Give uint8 RGB.")
    if not np.isfinite(array).all():
        raise BadInput(f"{name} holds NaN or infinity. Give finite numbers.")
    return array


def _decoded(images: Any) -> dict[str, Array]:
    """The old format's images, as batches of one. `extra` may be a list."""

    def decode(name: str, block: Any) -> Array:
        if isinstance(block, list) and block:
            views = [decode(name, one) for one in block]
            if len({view.shape for view in views}) > 1:
                raise BadInput(f"The views in images.{name} differ in size. Make them alike.")
            return np.stack(views)
        data = block.get("data", "") if isinstance(block, Mapping) else ""
        return png.decode(data, f"images.{name}.data")

    if not isinstance(images, Mapping):
        raise BadInput("predict takes an instruction, images and a state. Use vla.predict for obs.")
    given = {name: images[name] for name in png.VIEWS if images.get(name) is not None}
    return {png.VIEWS[name]: decode(name, block)[None] for name, block in given.items()}
