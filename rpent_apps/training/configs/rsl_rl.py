"""The config of RSL-RL's `OnPolicyRunner`. Its `model_dump()` is what that class takes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rpent_apps.training.configs.base import SAVE_INTERVAL, SEED, AgentConfig, TrainingPlan
from rpent_apps.training.configs.rsl_rl_migration import migrate
from rpent_apps.training.configs.rsl_rl_models import (
    Activation,
    CnnModelCfg,
    GaussianCfg,
    MlpModelCfg,
    ModelCfg,
    RnnModelCfg,
    Section,
    unless_given,
)

MIRROR = "bridges.rl.adapters.rsl_rl:mirror"
_Share = Annotated[float, Field(ge=0, le=1)]


class ConstantWeightCfg(Section):
    """An RND reward weight that never changes."""

    mode: Literal["constant"] = "constant"


class StepWeightCfg(Section):
    """An RND reward weight that jumps to `final_value` at `final_step`."""

    mode: Literal["step"] = "step"
    final_step: NonNegativeInt
    final_value: float


class LinearWeightCfg(Section):
    """An RND reward weight that ramps to `final_value` between two steps."""

    mode: Literal["linear"] = "linear"
    initial_step: NonNegativeInt
    final_step: NonNegativeInt
    final_value: float

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.final_step <= self.initial_step:
            raise ValueError("final_step should come after initial_step")
        return self


WeightScheduleCfg = Annotated[
    ConstantWeightCfg | StepWeightCfg | LinearWeightCfg,
    Field(discriminator="mode"),
    unless_given("mode", "constant"),
]


class RndCfg(Section):
    """Random network distillation: a reward for novel states of the set `rnd_state`."""

    weight: float = 0.0
    """Per second. RSL-RL multiplies it by the control period, but not a `final_value`."""
    weight_schedule: WeightScheduleCfg | None = None
    """Its steps are control steps."""
    reward_normalization: bool = False
    state_normalization: bool = False
    learning_rate: PositiveFloat = 1e-3
    num_outputs: PositiveInt = 1
    activation: Activation = "elu"
    predictor_hidden_dims: list[int] = Field(default=[-1])
    """-1 is as wide as the state."""
    target_hidden_dims: list[int] = Field(default=[-1])


def _name_of(function: Any) -> Any:
    return f"{function.__module__}:{function.__qualname__}" if callable(function) else function


class SymmetryCfg(Section):
    """How PPO uses mirrored samples: as extra data, in a mirror loss, or both."""

    use_data_augmentation: bool = False
    use_mirror_loss: bool = False
    mirror_loss_coeff: NonNegativeFloat = 0.0
    data_augmentation_func: Annotated[str, BeforeValidator(_name_of)] = MIRROR
    """`module:function`. The default uses the env's own `mirror`."""


class PpoCfg(Section):
    """The hyperparameters of RSL-RL's PPO."""

    class_name: Literal["PPO"] = "PPO"
    num_learning_epochs: PositiveInt = 5
    num_mini_batches: PositiveInt = 4
    learning_rate: PositiveFloat = 1e-3
    schedule: Literal["adaptive", "fixed"] = "adaptive"
    desired_kl: PositiveFloat | None = 0.01
    gamma: _Share = 0.99
    lam: _Share = 0.95
    entropy_coef: float = 0.01
    max_grad_norm: PositiveFloat = 1.0
    optimizer: Literal["adam", "adamw", "sgd", "rmsprop"] = "adam"
    value_loss_coef: NonNegativeFloat = 1.0
    use_clipped_value_loss: bool = True
    clip_param: PositiveFloat = 0.2
    normalize_advantage_per_mini_batch: bool = False
    share_cnn_encoders: bool = False
    use_mixed_precision: bool = False
    rnd_cfg: RndCfg | None = None
    symmetry_cfg: SymmetryCfg | None = None


class RunnerCfg(AgentConfig, Section):
    """A whole RSL-RL config: the run's length, networks, algorithm and logging."""

    class_name: Literal["OnPolicyRunner"] = "OnPolicyRunner"
    seed: NonNegativeInt = SEED
    num_steps_per_env: PositiveInt = 24
    max_iterations: PositiveInt
    save_interval: PositiveInt = SAVE_INTERVAL
    init_at_random_ep_len: bool = True
    clip_actions: PositiveFloat | None = None
    check_for_nan: bool = True
    obs_groups: dict[
        Literal["actor", "critic", "rnd_state"], Annotated[list[str], Field(min_length=1)]
    ] = Field(default={})
    """The observation groups of each set. A missing set uses the group of its name, or `policy`."""
    actor: ModelCfg = Field(default_factory=MlpModelCfg)
    critic: ModelCfg = Field(default_factory=MlpModelCfg)
    algorithm: PpoCfg = PpoCfg()
    torch_compile_mode: Literal["default", "max-autotune-no-cudagraphs"] | None = None
    logger: Literal["tensorboard", "wandb", "neptune"] = "tensorboard"
    wandb_project: str = "rpent"
    neptune_project: str = "rpent"
    resume: bool = False
    load_run: str | None = None
    load_checkpoint: str | None = None
    # Isaac Lab's configs have these. Here --device and --output-dir say where things go.
    device: str = "cpu"
    experiment_name: str = ""
    run_name: str = ""

    def plan(self, num_envs: int) -> TrainingPlan:
        return TrainingPlan(
            self.num_steps_per_env,
            self.max_iterations,
            self.seed,
            self.save_interval,
            self.resume,
            None if self.load_run == ".*" else self.load_run,
            self.load_checkpoint,
        )

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, content: Any) -> Any:
        return migrate(content) if isinstance(content, Mapping) else content

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.actor.distribution_cfg is None:
            self.actor = self.actor.model_copy(update={"distribution_cfg": GaussianCfg()})
        kinds = {type(self.actor), type(self.critic)}
        if self.critic.distribution_cfg is not None:
            raise ValueError("a critic gives one value: leave out its distribution_cfg")
        if self.algorithm.symmetry_cfg and RnnModelCfg in kinds:
            raise ValueError("RSL-RL cannot use symmetry_cfg with an RNNModel: leave one out")
        if self.algorithm.share_cnn_encoders and kinds != {CnnModelCfg}:
            raise ValueError("share_cnn_encoders needs a CNNModel as both actor and critic")
        return self
