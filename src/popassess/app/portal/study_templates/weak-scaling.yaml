# Weak scaling: the problem grows with the number of ranks.
code: my-code
version: "1.0"
case: weak

# Give full paths, and no srun or mpiexec. Each point fills in {cells}.
command: /projects/my-code/bin/app --cells {cells}

scaling: weak
points:                  # `work` is the size of the problem, in any unit
  - {ranks: 1, work: 1, variables: {cells: 1000}}
  - {ranks: 2, work: 2, variables: {cells: 2000}}
  - {ranks: 4, work: 4, variables: {cells: 4000}}
repeats: 3               # profiled runs at each point
time_limit: "00:10:00"   # of each run

# modules: [gcc, openmpi]
# inputs: [/projects/my-code/input.dat]   # copied into each run's folder
# recipients: [owner@example.org]
