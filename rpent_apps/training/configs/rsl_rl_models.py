"""RSL-RL's networks and output distributions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

Activation = Literal[
    "elu", "selu", "relu", "crelu", "lrelu", "tanh", "sigmoid", "softplus", "gelu", "swish", "mish",
    "identity",
]  # fmt: skip
_Norm = Literal["none", "batch", "layer"]


class Section(BaseModel):
    """A section of an RSL-RL config. Unknown keys and non-finite numbers are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def unless_given(key: str, usual: str) -> BeforeValidator:
    """A validator that defaults `key`, which selects the section's type, to `usual`."""
    return BeforeValidator(lambda got: {key: usual, **got} if isinstance(got, Mapping) else got)


class GaussianCfg(Section):
    """A Gaussian distribution over actions."""

    class_name: Literal["GaussianDistribution", "HeteroscedasticGaussianDistribution"] = (
        "GaussianDistribution"
    )
    """In the heteroscedastic one, the network also gives the standard deviation."""
    init_std: PositiveFloat = 1.0
    std_type: Literal["scalar", "log"] = "scalar"
    std_range: tuple[PositiveFloat, PositiveFloat] = (1e-6, 1e6)


class BetaCfg(Section):
    """A beta distribution over actions, scaled to `action_range`."""

    class_name: Literal["BetaDistribution"] = "BetaDistribution"
    action_range: tuple[float, float] = (-1.0, 1.0)


DistributionCfg = Annotated[
    GaussianCfg | BetaCfg,
    Field(discriminator="class_name"),
    unless_given("class_name", "GaussianDistribution"),
]


class _ModelCfg(Section):
    hidden_dims: Annotated[list[PositiveInt], Field(min_length=1)] = [64, 64]
    activation: Activation = "elu"
    obs_normalization: bool = False
    distribution_cfg: DistributionCfg | None = None
    """An actor has one, by default a Gaussian. A critic has none."""


class MlpModelCfg(_ModelCfg):
    """An actor or critic that is a multilayer perceptron."""

    class_name: Literal["MLPModel"] = "MLPModel"


class RnnModelCfg(_ModelCfg):
    """An actor or critic with an LSTM or GRU before its multilayer perceptron."""

    class_name: Literal["RNNModel"] = "RNNModel"
    rnn_type: Literal["lstm", "gru"] = "lstm"
    rnn_hidden_dim: PositiveInt = 256
    rnn_num_layers: PositiveInt = 1


class CnnCfg(Section):
    """The layers of a CNN encoder. A list gives one value for each layer."""

    output_channels: Annotated[list[PositiveInt], Field(min_length=1)]
    kernel_size: PositiveInt | list[PositiveInt]
    stride: PositiveInt | list[PositiveInt] = 1
    dilation: PositiveInt | list[PositiveInt] = 1
    padding: Literal["none", "zeros", "reflect", "replicate", "circular"] = "none"
    norm: _Norm | list[_Norm] = "none"
    activation: Activation = "elu"
    max_pool: bool | list[bool] = False
    global_pool: Literal["none", "max", "avg"] = "none"
    flatten: bool = True


class CnnModelCfg(_ModelCfg):
    """An actor or critic that passes each image group, channels first, through a CNN."""

    class_name: Literal["CNNModel"] = "CNNModel"
    cnn_cfg: CnnCfg | dict[str, CnnCfg]
    """One for all images, or one for each group."""


ModelCfg = Annotated[
    MlpModelCfg | RnnModelCfg | CnnModelCfg,
    Field(discriminator="class_name"),
    unless_given("class_name", "MLPModel"),
]
