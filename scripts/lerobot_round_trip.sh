#!/bin/sh
# Exports a sweep, trains a tiny ACT policy on it with real LeRobot, serves it and scores it.
# Usage: sh scripts/lerobot_round_trip.sh LEROBOT_BIN FOLDER, with `rpent` on the path.
set -eu
lerobot=$(cd "$1" && pwd)
config=$(cd "$(dirname "$0")/../examples" && pwd)/lerobot_server.yaml
mkdir -p "$2" && cd "$2"
task="--robot libero --suites libero_object --tasks 3"
export HF_HUB_OFFLINE=1

rpent eval $task --seeds 10-11 --planner flash --wording benchmark --output-dir logs/flash
rpent export lerobot logs/flash --out logs/data
"$lerobot/lerobot-train" --dataset.repo_id=local/libero --dataset.root=logs/data \
    --dataset.video_backend=pyav --policy.type=act --policy.device=cpu --policy.push_to_hub=false \
    --policy.pretrained_backbone_weights=null --policy.dim_model=64 --policy.dim_feedforward=128 \
    --policy.chunk_size=10 --policy.n_action_steps=10 --steps=10 --batch_size=2 --num_workers=0 \
    --log_freq=5 --trackio.enable=false --output_dir=logs/act

"$lerobot/lerobot-policy-server" --config_path "$config" >logs/server.log 2>&1 &
server=$!
trap 'kill $server' EXIT
until "$lerobot/python" -c 'import socket; socket.create_connection(("127.0.0.1", 7447))' 2>/dev/null; do
    kill -0 $server
    sleep 2
done
rpent eval $task --seeds 12-13 --planner policy --vla-endpoint lerobot://127.0.0.1:7447/libero \
    --vla-image-size 256 --output-dir logs/policy
