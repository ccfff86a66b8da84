# Runs a launcher's line under MUST. Arguments: the program's ranks, its threads, the number of words in
# its command, and the line.
ranks=$1 threads=$2 length=$3; shift 3
launcher=("${@:1:$#-length}") command=("${@: -length}") folder=$PWD cache=$XDG_CACHE_HOME
command[0]=$(command -v -- "${command[0]}") || exit 127

# mustrun hands its arguments and its folder to a shell unquoted, and drops the program's exit status.
# So it sees only plain names, and a launcher of ours puts the real command in and keeps the status.
work=$folder/.must
if [[ $work == *[^[:alnum:]_./+=,-]* ]]; then work=$(mktemp -d); else mkdir "$work"; fi || exit
trap 'cp -R "$work"/MUST_Output* "$folder" 2>/dev/null; rm -rf "$work"' EXIT
trap 'exit 143' TERM
launch() {
    # The job has room for one more process. Any beyond that share its cores.
    for ((n = 1; n < ${#launcher[@]} && $2 != ranks + 1; n++)); do
        [[ ${launcher[n]} == --ntasks=* ]] && launcher[n]=--ntasks=$2 && launcher+=(--overcommit)
        [[ ${launcher[n - 1]} == -n ]] && launcher[n]=$2
    done
    words=()
    for word in "${@:3}"; do
        if [[ $word -ef $work/program ]]; then words+=("${command[@]}"); else words+=("$word"); fi
    done
    cd "$folder" || exit
    if [[ $cache ]]; then XDG_CACHE_HOME=$cache; else unset XDG_CACHE_HOME; fi
    "${launcher[@]}" "${words[@]}" <&0 &
    echo $! >"$work/launcher"
    wait $!
    echo $? >"$work/status"
}
cd "$work" || exit
printf '%s\n' '#!/bin/bash' "$(declare -p ranks launcher command folder work cache; declare -f launch)" \
    'launch "$@"' >launch
chmod +x launch && ln -s "${command[0]}" program || exit

options=(--must:output json --must:mpiexec "$work/launch" --must:np -n)
# Only its distributed layout can follow non-blocking collectives. It loses the last errors before a crash.
if { echo "${command[0]}"; ldd "${command[0]}" | sed -n '/libmpi/!s/.* => \(.*\) (0x.*/\1/p'; } 2>/dev/null |
    xargs -d '\n' nm -D --undefined-only 2>/dev/null |
    grep -Eiq ' mpi_i(all|barrier|bcast|exscan|gather|neighbor|reduce|scan|scatter)'
then
    ((ranks == 1)) || options+=(--must:distributed)
fi
((threads == 1)) || options+=(--must:hybrid)
# MUST would reuse the code that it generated for fewer ranks, and crash. So each size has its own cache.
XDG_CACHE_HOME=${cache:-$HOME/.cache}/must/$ranks-ranks mustrun "${options[@]}" -n "$ranks" "$work/program" <&0 &
must=$!
# After these errors MUST checks nothing more, and the ranks may wait until the time limit.
while kill -0 $must 2>/dev/null; do
    if grep -Eqs 'MUST_ERROR_(DEADLOCK|UNSUPPORTED|COLLECTIVE_[A-Z_]*MISMATCH)' MUST_Output.json; then
        sleep 2
        [[ -e status ]] || kill "$(<launcher)"
        for _ in {1..50}; do kill -0 $must 2>/dev/null && sleep 0.2; done
        kill $must 2>/dev/null
    fi
    sleep 0.2
done
wait $must
# Its own status is not 0 after a mere warning, so it counts only if there is no report.
status=$?
[[ -s status ]] && exit "$(<status)"
[[ -s MUST_Output.json ]] && ((status < 124)) || exit $status
