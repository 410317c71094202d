params:
  seed: 42
  env: {clip_observations: 100.0, clip_actions: 1.0}
  network:
    name: actor_critic
    separate: true
    space:
      continuous:
        mu_activation: None
        sigma_activation: None
        mu_init: {name: default}
        sigma_init: {name: const_initializer, val: -0.7}
        fixed_sigma: true
    mlp:
      units: [64, 64]
      activation: elu
      initializer: {name: default}
  config:
    max_epochs: 60
    horizon_length: 16
    minibatch_size_per_env: 4
    mini_epochs: 5
    learning_rate: 1.0e-3
    lr_schedule: adaptive
    kl_threshold: 0.02
    gamma: 0.95
    tau: 0.9
    e_clip: 0.2
    clip_value: true
    critic_coef: 2
    entropy_coef: 0.0
    bounds_loss_coef: 1.0e-4
    grad_norm: 1.0
    truncate_grads: true
    normalize_input: true
    normalize_value: true
    normalize_advantage: true
    value_bootstrap: true
    reward_shaper: {scale_value: 1.0}
