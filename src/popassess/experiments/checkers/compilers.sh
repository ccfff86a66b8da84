# A check's build needs flags that a Makefile may not pass on, so wrappers that add them go first on PATH.
popassess_path=$PATH popassess_bin=$PWD/.popassess-compilers
popassess_wrapper_folder() { mkdir -p "$popassess_bin" && PATH=$popassess_bin:$PATH; }
popassess_wrap() {  # NAME COMPILER FLAGS...
    local compiler
    compiler=$(PATH=$popassess_path command -v "$2") || return 0
    {
        echo '#!/bin/bash'
        # A stripped program has no lines to report.
        echo 'for word; do'
        echo '    [[ $last != -X* && $word =~ ^(-s|-Wl,(-s|-S|--strip-all|--strip-debug))$ ]] || words+=("$word")'
        echo '    last=$word'
        echo 'done'
        printf 'PATH=%q exec %q "${words[@]}"%s\n' "$popassess_path" "$compiler" "$(printf ' %q' "${@:3}")"
    } >"$popassess_bin/$1"
    chmod +x "$popassess_bin/$1"
}
# The timed build shares its command with the checks'. It gets these unexported, so that `make` works as before.
popassess_default_compilers() {
    if command -v "$MPICC" >/dev/null; then
        MPICXX=${MPICXX:-${MPICC%mpicc*}mpicxx${MPICC##*mpicc}}
        MPIFC=${MPIFC:-${MPICC%mpicc*}mpif90${MPICC##*mpicc}}
        command -v "$MPICXX" >/dev/null || MPICXX=c++
        command -v "$MPIFC" >/dev/null || MPIFC=gfortran
    else
        MPICC=cc MPICXX=c++ MPIFC=gfortran
    fi
    CC=${CC:-$MPICC} CXX=${CXX:-$MPICXX} FC=${FC:-$MPIFC} F90=${F90:-$MPIFC} F77=${F77:-$MPIFC}
    MPIF90=${MPIF90:-$MPIFC} MPIF77=${MPIF77:-$MPIFC}
}
popassess_export_compilers() {
    popassess_default_compilers
    export CC CXX FC F90 F77 MPICC MPICXX MPIFC MPIF90 MPIF77
}
popassess_compilers_for_must() {
    popassess_wrapper_folder
    for name in cc c++ gcc g++ gfortran clang clang++ icx icpx ifx mpicc mpicxx mpic++ mpif90 mpifort; do
        # A function that is inlined, or that ends with its MPI call, could be taken for its caller.
        flags=(-g -fno-optimize-sibling-calls -fno-inline-functions)
        case $("$name" --version 2>&1) in
            *Free\ Software*) flags+=(-fno-inline-small-functions -fno-inline-functions-called-once) ;;
            *clang*) ;;
            *) flags=(-g) ;;
        esac
        popassess_wrap "$name" "$name" "${flags[@]}"
    done
    popassess_export_compilers
}
popassess_compilers_for_archer() {
    local runtime
    popassess_wrapper_folder
    for name in cc gcc clang; do popassess_wrap "$name" clang -g -fsanitize=thread; done
    for name in c++ g++ clang++; do popassess_wrap "$name" clang++ -g -fsanitize=thread; done
    # Archer needs LLVM's OpenMP runtime, which also serves gfortran's programs under the name of GCC's.
    echo 'int main(void) { return 0; }' | clang -x c - -fopenmp -Wl,--no-as-needed -o "$popassess_bin/probe"
    runtime=$(realpath "$(ldd "$popassess_bin/probe" | sed -n 's/.*libomp[^ ]* => \(.*\) (0x.*/\1/p')")
    ln -sf "$runtime" "$popassess_bin/libgomp.so"
    # With the old tag, the search path also holds when that runtime looks for libarcher.so.
    popassess_wrap gfortran gfortran -g -fsanitize=thread "-L$popassess_bin" \
        "-Wl,-rpath,${runtime%/*},--disable-new-dtags"
    export {OMPI,MPICH,I_MPI}_CC=clang {OMPI,MPICH,I_MPI}_CXX=clang++ {OMPI,MPICH,I_MPI}_FC=gfortran
    unset CC CXX FC F90 F77
    popassess_export_compilers
}
