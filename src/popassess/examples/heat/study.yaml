# A small heat solver with a planted load imbalance:  popassess run study.yaml --out heat-report
code: heat
version: "1.0"
case: burning plate
# With `profiler: scorep`, MPICC is Score-P's wrapper. -g gives the report its files and lines.
build: '"${MPICC:-mpicc}" -O2 -g heat.c -o heat -lm'
command: ./heat
success_pattern: energy conserved
scaling: strong
points: [1, 2, 4]
repeats: 3
profiler: builtin
quote_source: . # print the lines of each finding in the report
time_limit: "00:05:00"
