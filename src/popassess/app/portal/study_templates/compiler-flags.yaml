# Compiler flags: build each variant, and rank them.
code: my-code
version: "1.0"
case: small

build:
  source: /projects/my-code   # a full path; each variant is built in a copy
  command: make
command: "{build}/app --steps 100"

variants:
  O2: {environment: {CFLAGS: -O2}}
  native: {environment: {CFLAGS: -O3 -march=native}}

points: [1, 4]           # ranks
repeats: 3               # profiled runs at each point
time_limit: "00:10:00"   # of each run

# modules: [gcc, openmpi]
# recipients: [owner@example.org]
