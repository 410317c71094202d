class_name: OnPolicyRunner
seed: 42
num_steps_per_env: 16
max_iterations: 40
save_interval: 50
init_at_random_ep_len: true
clip_actions: null
check_for_nan: true
obs_groups: {}
actor:
  hidden_dims:
  - 64
  - 64
  activation: elu
  obs_normalization: true
  distribution_cfg:
    class_name: GaussianDistribution
    init_std: 0.5
    std_type: log
    std_range:
    - 1.0e-06
    - 1000000.0
  class_name: MLPModel
critic:
  hidden_dims:
  - 64
  - 64
  activation: elu
  obs_normalization: true
  distribution_cfg: null
  class_name: MLPModel
algorithm:
  class_name: PPO
  num_learning_epochs: 5
  num_mini_batches: 4
  learning_rate: 0.001
  schedule: adaptive
  desired_kl: 0.02
  gamma: 0.95
  lam: 0.9
  entropy_coef: 0.0
  max_grad_norm: 1.0
  optimizer: adam
  value_loss_coef: 1.0
  use_clipped_value_loss: true
  clip_param: 0.2
  normalize_advantage_per_mini_batch: false
  share_cnn_encoders: false
  use_mixed_precision: false
  rnd_cfg: null
  symmetry_cfg: null
torch_compile_mode: null
logger: tensorboard
wandb_project: rpent
neptune_project: rpent
resume: false
load_run: null
load_checkpoint: null
device: cpu
experiment_name: ''
run_name: ''
