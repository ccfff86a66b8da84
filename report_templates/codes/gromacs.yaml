name: GROMACS
programs: gmx(_mpi)?(_d)?|mdrun_mpi(_d)?
functions: "^gmx::"
job: Run `mdrun -ntomp {threads}`.
switches:
  - symptoms: [imbalance, serialisation]
    min_ranks: 2
    advice: Run `mdrun -dlb yes`, so that the domains follow the load from the first step. `md.log` reports the imbalance that remains.
    reference: &performance https://manual.gromacs.org/current/user-guide/mdrun-performance.html
  - symptoms: [imbalance, serialisation, communication, transfer, latency, bandwidth]
    functions: gmx_pme|fft5d
    min_ranks: 8
    advice: Give about a quarter of the {ranks} ranks to PME with `mdrun -npme`. `gmx tune_pme` searches for the best number.
    reference: *performance
  - symptoms: [communication, transfer, latency]
    calls: (?i)allreduce
    min_ranks: 2
    advice: If `md.log` shows much time in “Comm. energies”, raise `nstcalcenergy` in the `.mdp` file. Each energy step sums over all ranks.
    reference: *performance
  - symptoms: [communication, transfer, latency, bandwidth]
    min_ranks: 16
    advice: Try fewer ranks with 2 or 4 threads each (`mdrun -ntomp`), which makes fewer and larger domains.
    reference: *performance
  - functions: pairlist|dd_partition_system|nbnxn_put_on_grid
    share: 0.15
    advice: Search for neighbours less often with `mdrun -nstlist`. With a Verlet buffer tolerance, the buffer grows to keep the accuracy.
    reference: *performance
  - symptoms: [io]
    operation: write
    files: \.(trr|xtc|tng)$
    advice: In the `.mdp` file, raise `nstxout`, `nstvout` and `nstfout`, or set them to 0 and keep a compressed trajectory with `nstxout-compressed`.
    reference: https://manual.gromacs.org/current/user-guide/mdp-options.html
