name: LAMMPS
programs: lmp(_\w+)?
functions: "^LAMMPS_NS::"
switches:
  - symptoms: [imbalance]
    min_ranks: 2
    advice: If the atoms fill the box unevenly, let the domains follow them with `fix lb all balance 1000 1.1 shift xyz 10 1.1` in the input (`xy` in two dimensions).
    reference: https://docs.lammps.org/fix_balance.html
  - symptoms: [communication, transfer, latency, bandwidth]
    functions: "::reverse_comm"
    min_ranks: 2
    advice: Try `newton off` at the top of the input, if the pair style allows it. Ranks then compute the forces across their borders twice and need not send them back.
    reference: https://docs.lammps.org/newton.html
  - symptoms: [serial_region]
    advice: Run with `-sf omp -pk omp {threads}`, without which the styles use no threads. One thread for each rank is often faster still.
    reference: https://docs.lammps.org/Speed_omp.html
  - symptoms: [communication, transfer, latency, bandwidth, serialisation, computation_growth]
    functions: PPPM
    min_ranks: 8
    advice: Try `kspace_modify diff ad`, with which PPPM needs two FFTs in a step and not four. Compare the times, as its mesh is a little larger.
    reference: https://docs.lammps.org/Speed_tips.html
  - functions: "^LAMMPS_NS::(NPair|NBin|Neighbor::)"
    share: 0.25
    advice: Rebuild the neighbour lists only when atoms have moved, with `neigh_modify check yes`, and try a larger skin in `neighbor`.
    reference: https://docs.lammps.org/neigh_modify.html
  - symptoms: [io]
    operation: write
    advice: Raise the intervals of `dump`, `restart` and `thermo`. A `%` in a dump’s file name lets each rank write its own part.
    reference: https://docs.lammps.org/dump.html
  - functions: "^LAMMPS_NS::Dump"
    share: 0.1
    advice: Raise the interval of `dump`, or list fewer atoms and columns in it.
    reference: https://docs.lammps.org/dump.html
