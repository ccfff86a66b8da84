# Debian's LAMMPS, unmodified (packages lammps and lammps-examples):
#   popassess run study.yaml --site SITE.yaml --out lammps-report
code: lammps
version: "20220106"
case: melt
command: lmp -in /usr/share/lammps/examples/melt/in.melt -log none
success_pattern: Total wall time
scaling: strong
points: [1, 2, 8]
repeats: 3
profiler: builtin
time_limit: "00:10:00"
