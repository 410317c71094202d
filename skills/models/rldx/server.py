"""Serves RLDX-1 under RPent's method names. It runs in RLDX's environment, on Python 3.10."""

from __future__ import annotations

import importlib.util
import os
from typing import Any

from rpent.errors import BadInput
from rpent.rpc.program import Backend, confine_to_device, run_service, service_parser
from rpent.rpc.server import Methods
from skills.models.rldx.contract import ROBOCASA, check_keys


def load_policy(model_path: str) -> Any:
    if importlib.util.find_spec("rldx") is None:
        raise BadInput(
            "This Python has no RLDX. Run `pip install rlinf-rldx` in a Python 3.10 environment "
            "of its own, and give that as --vla-python, or to `rpent model rldx` as --python."
        )
    if importlib.util.find_spec("flash_attn") is None:
        os.environ.setdefault("RLDX_ATTN_IMPL", "sdpa")
    from rldx.data.embodiment_tags import EmbodimentTag
    from rldx.policy.rldx_policy import RLDXPolicy, RLDXSimPolicyWrapper

    tag = EmbodimentTag.GENERAL_EMBODIMENT
    return RLDXSimPolicyWrapper(RLDXPolicy(embodiment_tag=tag, model_path=model_path, device=0))


def backend(policy: Any, model_path: str) -> Backend:
    config = policy.get_modality_config()
    check_keys({name: each.modality_keys for name, each in config.items()}, model_path)
    offsets = [int(offset) for offset in config["video"].delta_indices]
    # RPent's client sizes its history by the second value.
    about = {"video_delta_indices": offsets, "hist_maxlen": max(offsets) - min(offsets) + 2}

    def reset_session(session_id: str) -> dict[str, bool]:
        policy.reset({"session_ids": [session_id]})
        return {"ok": True}

    methods: Methods = {
        "vla.get_modality_config": lambda: about,
        "vla.predict": lambda observation, options: policy.get_action(observation, options)[0],
        "vla.reset_session": reset_session,
    }
    return Backend(methods, declares=ROBOCASA.declaration())


def main() -> None:
    parser = service_parser("RLDX-1, served over RPC.")
    parser.add_argument("--model-path", required=True, help="a folder or a hub id")
    flags = parser.parse_args()
    confine_to_device(flags)
    run_service(flags, lambda: backend(load_policy(flags.model_path), flags.model_path))


if __name__ == "__main__":
    main()
