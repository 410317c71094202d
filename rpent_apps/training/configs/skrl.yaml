seed: 42
models:
  separate: true
  policy:
    class: GaussianMixin
    initial_log_std: -0.7
    network:
      - {name: net, input: OBSERVATIONS, layers: [64, 64], activations: elu}
    output: ACTIONS
  value:
    class: DeterministicMixin
    network:
      - {name: net, input: OBSERVATIONS, layers: [64, 64], activations: elu}
    output: ONE
agent:
  class: PPO
  rollouts: 16
  learning_epochs: 5
  mini_batches: 4
  learning_rate: 1.0e-3
  learning_rate_scheduler: KLAdaptiveLR
  learning_rate_scheduler_kwargs: {kl_threshold: 0.02}
  discount_factor: 0.95
  gae_lambda: 0.9
  grad_norm_clip: 1.0
  value_loss_scale: 1.0
  time_limit_bootstrap: true
  observation_preprocessor: RunningStandardScaler
  value_preprocessor: RunningStandardScaler
trainer:
  timesteps: 960
