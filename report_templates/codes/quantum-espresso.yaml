name: Quantum ESPRESSO
programs: (pw|ph|neb)\.x
switches:
  - symptoms: [communication, transfer, latency, bandwidth, serialisation, imbalance, computation_growth, replicated_work]
    min_ranks: 2
    advice: With several k-points, run with `-nk N`, where N divides both their number and the {ranks} ranks. Pools exchange little data, but need more memory.
    reference: &levels Quantum ESPRESSO User’s Guide, “Parallelization levels”; PWscf User’s Guide, “Parallelization issues”
  - symptoms: [communication, transfer, latency, bandwidth, imbalance]
    min_ranks: 32
    advice: If a pool has more ranks than the FFT grid has planes (`nr3`), add task groups with `-nt 2` or `-nt 4`.
    reference: *levels
  - functions: (?i)diaghg|^p?(zhe|dsy)(ev|gv)
    share: 0.15
    min_ranks: 4
    advice: Time other sizes of the diagonalisation group with `-nd`, which takes 1 or another square number below the ranks of a pool.
    reference: *levels
  - symptoms: [io, io_metadata]
    advice: Set `disk_io = 'low'` in `&CONTROL`, which keeps the wavefunctions in memory until the end, and put `outdir` on a fast file system.
    reference: https://www.quantum-espresso.org/Doc/INPUT_PW.html
