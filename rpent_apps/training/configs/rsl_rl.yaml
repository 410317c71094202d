seed: 42
num_steps_per_env: 16
max_iterations: 60
save_interval: 50
actor:
  hidden_dims: [64, 64]
  obs_normalization: true
  distribution_cfg: {init_std: 0.5, std_type: log}
critic:
  hidden_dims: [64, 64]
  obs_normalization: true
algorithm:
  learning_rate: 1.0e-3
  desired_kl: 0.02
  gamma: 0.95
  lam: 0.9
  entropy_coef: 0.0
