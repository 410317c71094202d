# For `lerobot-policy-server --config_path`: a policy trained on `rpent export lerobot` of LIBERO.
deployment: libero
model: {repo_or_path: logs/act/checkpoints/last/pretrained_model, device: cpu}
semantics: libero
execution: {action_fps: 20, action_deadline_s: 60}
zenoh: {listen_endpoints: ["tcp/127.0.0.1:7447"]}
features:
  - {name: observation.state, shape: [8], dtype: float32, kind: tensor, semantics: libero}
  - {name: observation.images.image, shape: [256, 256, 3], dtype: uint8, kind: rgb, semantics: rgb}
  - {name: observation.images.image2, shape: [256, 256, 3], dtype: uint8, kind: rgb, semantics: rgb}
action_feature: {name: action, shape: [7], dtype: float32, kind: tensor, semantics: libero}
