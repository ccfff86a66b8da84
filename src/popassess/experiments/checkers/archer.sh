# Starts one rank under ThreadSanitizer. $0 is the folder for the reports, and the rest is the command.
rank=${OMPI_COMM_WORLD_RANK:-${PMIX_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}}
mkdir -p "$0" || exit
quote=\"; [[ $0 == *\"* ]] && quote=\'
# The study's own options may replace the first two. The rest decides how the reports are read:
# a race leaves the exit status alone but a crash does not, and `verbosity` proves that the sanitiser ran.
export TSAN_OPTIONS="ignore_noninstrumented_modules=1 history_size=4 $TSAN_OPTIONS
    exitcode=0 halt_on_error=0 report_bugs=1 abort_on_error=1 verbosity=1
    color=never log_exe_name=0 log_path=$quote$0/rank-$rank$quote stack_trace_format='"$'    #%n %f\t%s:%l\t%m'\'
export OMP_TOOL=enabled OMP_TOOL_VERBOSE_INIT=$0/openmp-$rank
# The runtime finds Archer through the program's search path, which lacks it if only a library uses OpenMP.
runtime=$(ldd -- "$(command -v -- "$1")" "${@:2}" 2>/dev/null | sed -n '/^\s*libomp\S* => \//{s/.* => \(.*\) (0x.*/\1/p;q}')
[[ $runtime ]] && archer=$(dirname "$(realpath "$runtime")")/libarcher.so && [[ -e $archer ]] &&
    export OMP_TOOL_LIBRARIES=${OMP_TOOL_LIBRARIES:-$archer}
# Before Clang 18, ThreadSanitizer cannot start where the kernel randomises addresses widely.
setarch -R true 2>/dev/null && exec setarch -R "$@"
exec "$@"
