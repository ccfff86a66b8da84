name: CP2K
programs: cp2k(\.[ps](smp|opt|dbg))?
switches:
  - functions: (?i)^p(dsy|zhe|dormtr|dlaed|dstedc)|cp_fm_syevd
    share: 0.15
    min_ranks: 2
    advice: Set `PREFERRED_DIAG_LIBRARY ELPA` in `&GLOBAL`, if your build has ELPA.
    reference: CP2K input reference, GLOBAL / PREFERRED_DIAG_LIBRARY
  - symptoms: [communication, transfer, latency, bandwidth, serialisation]
    min_ranks: 2
    advice: With several k-points, leave `PARALLEL_GROUP_SIZE` in `&KPOINTS` at -1 and choose a number of ranks that is a multiple of theirs, so that each has its own group.
    reference: CP2K input reference, FORCE_EVAL / DFT / KPOINTS / PARALLEL_GROUP_SIZE
  - functions: (?i)hfx_|libint
    share: 0.3
    advice: Raise `MAX_MEMORY` (MiB for each rank) in `&HF / &MEMORY` as far as the nodes allow, so that more integrals are stored.
    reference: CP2K input reference, FORCE_EVAL / DFT / XC / HF / MEMORY / MAX_MEMORY
  - symptoms: [io, io_metadata]
    advice: Write restart files less often, with `&EACH` in the `&PRINT / &RESTART` sections of `&SCF` and `&MOTION`, and set `PRINT_LEVEL LOW`.
    reference: CP2K input reference, SCF / PRINT / RESTART, MOTION / PRINT / RESTART and GLOBAL / PRINT_LEVEL
