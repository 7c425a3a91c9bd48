# A pairsweep cluster on AWS: a small head, and spot workers that come and go with the work.
# Fill in the two lines marked FILL IN, then run `ray up cluster.yaml` in this folder. See docs/clusters.md.
cluster_name: pairsweep
max_workers: 16 # nodes of 16 cores: this bounds the bill
upscaling_speed: 16
idle_timeout_minutes: 2
auth_mode: token

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false # terminate idle nodes, so that their disks cost nothing

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # it runs the driver, and no rollouts
    node_config:
      <<: &machine
        # FILL IN: a group that admits SSH from your address, and everything from itself.
        # Ray's own group would admit SSH from anywhere.
        SecurityGroupIds: [sg-FILL-IN]
        # FILL IN: your region's image of Ubuntu 24.04, which this prints. The head may not look it up by itself.
        #   aws ssm get-parameter --region us-west-2 --query Parameter.Value --output text \
        #     --name /aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
        ImageId: ami-FILL-IN
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: { VolumeSize: 100, VolumeType: gp3 }
      InstanceType: m7a.xlarge
  worker:
    min_workers: 0
    # On c7a each vCPU is a whole core. For a type with hyperthreads, give half its vCPUs.
    resources: { CPU: 16 }
    node_config:
      <<: *machine
      InstanceType: c7a.4xlarge
      InstanceMarketOptions: { MarketType: spot }

# pairsweep itself, from this checkout. Sweeps travel with `pairsweep submit`.
file_mounts:
  ~/pairsweep/pyproject.toml: ./pyproject.toml
  ~/pairsweep/README.md: ./README.md
  ~/pairsweep/LICENSE: ./LICENSE
  ~/pairsweep/src: ./src
  ~/pairsweep/orchestrator: ./orchestrator
  ~/pairsweep/workers: ./workers
  ~/pairsweep/stats: ./stats
rsync_exclude: ["__pycache__"]

# A worker that starts next week gets the versions that the head got today.
cluster_synced_files: ["~/pins.txt"]

initialization_commands:
  - cloud-init status --wait > /dev/null || true
  - sudo apt-get -q update && sudo apt-get -qy -o DPkg::Lock::Timeout=300 install build-essential python3-venv

setup_commands:
  - test -x ~/.uv/bin/uv || (python3 -m venv ~/.uv && ~/.uv/bin/pip install -q uv)
  - test -d ~/venv || ~/.uv/bin/uv venv -q --python 3.11.7 ~/venv
  - grep -qs venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH:~/.uv/bin RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc

head_setup_commands:
  - rm -rf ~/pairsweep/build && uv pip install -q --python ~/venv --reinstall-package pairsweep ~/pairsweep'[gym]' 'ray[default]==2.61.0' boto3
  - uv pip freeze -q --python ~/venv | grep -v '^pairsweep' > ~/pins.txt

worker_setup_commands:
  - rm -rf ~/pairsweep/build && uv pip install -q --python ~/venv --reinstall-package pairsweep ~/pairsweep -r ~/pins.txt

# Ray would run workers at low priority, kill the wrong process when one rollout leaks memory, and kill the
# processes that clear up after a slot.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_worker_niceness=0 RAY_memory_monitor_refresh_ms=0 RAY_kill_child_processes_on_worker_exit=0
    ray start --head --port=6379 --num-cpus=0 --include-dashboard=false --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_worker_niceness=0 RAY_memory_monitor_refresh_ms=0 RAY_kill_child_processes_on_worker_exit=0
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
