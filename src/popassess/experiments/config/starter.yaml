# A popassess study: what to measure. Relative paths start at this file.
#
#   popassess plan study.yaml                  shows the jobs and the most they can cost
#   popassess run study.yaml --out results     runs them and writes the report
#
# Add `--site site.yaml` to run through Slurm. A site file can be as short as:
#
#   machine: my-cluster
#   scheduler: slurm
#   cores_per_node: 128
#   partition: compute

code: my-code
version: "1.0"
case: small

# Without srun or mpiexec. {ranks}, {threads}, {nodes} and your own variables are filled in.
command: ./my-program --steps 100

scaling: strong          # or weak, if the problem grows with the job
points: [1, 2, 4]        # ranks; 4x2 is ranks x threads; 2x4x8x4 is nodes x ranks per node x threads x GPUs
repeats: 3               # profiled runs at each point
profiler: builtin        # or scorep, extrae, vtune, aps, nsys
time_limit: "00:10:00"   # of each run

# baselines: 1                      # runs without a profiler at each point; default: as many as repeats
# checks: [mpi, races]              # first look for MPI errors with MUST, and data races with Archer
# budget_core_hours: 500            # refuse a plan that could cost more
# modules: [gcc/13, openmpi/5]
# environment: {OMP_STACKSIZE: 64M}
# inputs: [input.dat]               # copied into each run's own folder
# quote_source: src                 # print a few lines from this folder beside each finding
# success_pattern: Total wall time  # a run fails unless a line of its output matches
# success_file: result.txt          # look for that line in this file, not in the output

# For weak scaling, give each point its size in place of the list above:
#   points:
#     - {ranks: 1, work: 1, variables: {cells: 100}}
#     - {ranks: 8, work: 8, variables: {cells: 200}}

# To build first, in a copy of this folder, and to rank variants:
# build: make
# variants:
#   O2: {environment: {CFLAGS: -O2}}
#   native: {environment: {CFLAGS: -O3 -march=native}}
