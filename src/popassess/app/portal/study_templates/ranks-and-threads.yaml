# Ranks and threads: the same cores, divided in several ways.
code: my-code
version: "1.0"
case: small

# Give full paths, and no srun or mpiexec. OMP_NUM_THREADS is set for you.
command: /projects/my-code/bin/app --steps 100

points: [1x1, 4x1, 2x2, 1x4]   # ranks x threads
pinning: cores
repeats: 3                     # profiled runs at each point
time_limit: "00:10:00"         # of each run

# modules: [gcc, openmpi]
# environment: {OMP_STACKSIZE: 64M}
# inputs: [/projects/my-code/input.dat]   # copied into each run's folder
# recipients: [owner@example.org]
