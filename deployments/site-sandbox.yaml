# The private Slurm that `tools/slurm-sandbox` starts. Its CPUs are pretend, so its timings show no scaling.
machine: sandbox
scheduler: slurm
cores_per_node: 4
partition: compute
account: pop
mpi_plugin: pmix
poll_interval: "00:00:01"
