seed: 42
policy: MlpPolicy
n_timesteps: 245760
n_steps: 16
n_minibatches: 4
n_epochs: 5
learning_rate: linear_3e-3
gamma: 0.95
gae_lambda: 0.9
max_grad_norm: 1.0
normalize_input: true
policy_kwargs:
  net_arch: [64, 64]
  activation_fn: nn.ELU
  log_std_init: -0.7
