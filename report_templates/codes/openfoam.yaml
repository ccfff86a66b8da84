name: OpenFOAM
programs: \w+Foam|foam(Multi)?Run
functions: "^Foam::"
job: Set `numberOfSubdomains {ranks}` in `system/decomposeParDict`, and run `decomposePar` again.
switches:
  - symptoms: [imbalance, bandwidth]
    min_ranks: 2
    advice: Set `method scotch` in `system/decomposeParDict` and run `decomposePar` again. It lists each rank’s cells and shared faces.
    reference: OpenFOAM’s annotated decomposeParDict
  - symptoms: [communication, transfer, latency, serialisation]
    functions: GAMG
    min_ranks: 2
    advice: Raise GAMG’s `nCellsInCoarsestLevel` in `system/fvSolution` from 10, so that it has fewer coarse levels, on which the ranks do little but communicate.
    reference: OpenFOAM’s source, GAMGAgglomeration.C
  - symptoms: [io]
    operation: write
    advice: In `system/controlDict`, raise `writeInterval` and set `writeFormat binary`.
    reference: OpenFOAM User Guide, “Time and data input/output control”
  - symptoms: [io_metadata]
    min_ranks: 2
    advice: Set `fileHandler collated` in `OptimisationSwitches` and decompose again, so that the {ranks} ranks share one set of files.
    reference: OpenFOAM’s etc/controlDict
