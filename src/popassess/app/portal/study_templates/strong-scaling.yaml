# Strong scaling: the same problem on more and more ranks.
code: my-code
version: "1.0"
case: small

# Give full paths, and no srun or mpiexec.
command: /projects/my-code/bin/app --steps 100

scaling: strong
points: [1, 2, 4]        # ranks
repeats: 3               # profiled runs at each point
time_limit: "00:10:00"   # of each run

# modules: [gcc, openmpi]
# inputs: [/projects/my-code/input.dat]   # copied into each run's folder
# success_pattern: Total wall time        # a run fails without such a line
# checks: [mpi]                           # look for MPI errors with MUST first
# recipients: [owner@example.org]
