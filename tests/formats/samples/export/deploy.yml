policy_name: "Sample"
protocol: ws
host: localhost
port: null
bench_name: null
task_name: null
ckpt_name: null
env_cfg_type: arx_x5
seed: null
action_type: joint
gpu_id: null
eval_batch: false

# README.md explains these.
poll_seconds: 90
max_wall_seconds: 1800
results_dir: results
base_url: null
