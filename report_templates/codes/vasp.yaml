name: VASP
programs: vasp(_(std|gam|ncl))?
switches:
  - symptoms: &scaling [communication, transfer, latency, bandwidth, serialisation, computation_growth, replicated_work]
    min_ranks: 2
    advice: With several k-points, set `KPAR` in `INCAR` to a divisor of the {ranks} ranks, and best also of the number of k-points. It needs more memory.
    reference: https://vasp.at/wiki/KPAR
  - symptoms: *scaling
    min_ranks: 9
    advice: Raise `NCORE` in `INCAR` from 1 to about the square root of the ranks. Remove `NPAR`, which would override it.
    reference: https://vasp.at/wiki/NCORE
  - symptoms: [io]
    operation: write
    files: WAVECAR|CHG
    advice: Unless a later run reads `WAVECAR` or `CHGCAR`, set `LWAVE = .FALSE.` and `LCHARG = .FALSE.` in `INCAR`.
    reference: https://vasp.at/wiki/LWAVE and https://vasp.at/wiki/LCHARG
