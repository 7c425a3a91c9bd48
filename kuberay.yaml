# A pairsweep cluster on Kubernetes, for the KubeRay operator: a head, and workers that come and go with the work.
# Fill in the line marked FILL IN, then follow docs/clusters.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: pairsweep
spec:
  rayVersion: 2.61.0
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 120
    env: &variables
      - { name: RAY_AUTH_MODE, value: token }
      - name: RAY_AUTH_TOKEN
        valueFrom:
          secretKeyRef: { name: pairsweep, key: auth_token }
      - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
      # Ray would run workers at low priority, kill the wrong process when one rollout leaks memory, and kill the
      # processes that clear up after a slot.
      - { name: RAY_worker_niceness, value: "0" }
      - { name: RAY_memory_monitor_refresh_ms, value: "0" }
      - { name: RAY_kill_child_processes_on_worker_exit, value: "0" }
  headGroupSpec:
    rayStartParams: { num-cpus: "0" } # it runs the driver, and no rollouts
    template:
      spec:
        containers:
          - name: head
            # FILL IN: an image with ray[default], pairsweep and what your policies import.
            image: &image FILL-IN
            env: *variables
            resources:
              limits: { cpu: "2", memory: 8Gi }
  workerGroupSpecs:
    - groupName: workers
      replicas: 0
      minReplicas: 0
      maxReplicas: 16 # pods of 8 cores
      # Kubernetes counts hyperthreads as CPUs. Where the machines have them, give half of `cpu` here.
      rayStartParams: { num-cpus: "8" }
      template:
        spec:
          containers:
            - name: worker
              image: *image
              env: *variables
              # With limits alone, a pod is guaranteed all of them, which timed rollouts need.
              resources:
                limits: { cpu: "8", memory: 16Gi }
