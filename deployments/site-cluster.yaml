# A production cluster. Every key is described in docs/study-file.md.
machine: aurora
scheduler: slurm
cores_per_node: 128
partition: compute
account: support
mpi_plugin: pmix
mpicc: mpicc
modules: [gcc, openmpi]
pinning: cores
max_queued: 20
budget_core_hours: 50000

thresholds:
  good: 0.8
  poor: 0.6

branding:
  organisation: Example Computing Centre
  contact: hpc-support@example.org
  colour: "#1f4e79"
