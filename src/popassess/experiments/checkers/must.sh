# Runs a launcher's line under MUST. Arguments: the program's ranks, its threads, the number of words in
# its command, and the line.
ranks=$1 threads=$2 length=$3; shift 3
launcher=("${@:1:$#-length}") command=("${@: -length}") folder=$PWD
command[0]=$(command -v -- "${command[0]}") || exit 127

# mustrun hands its arguments and its folder to a shell unquoted, and drops the program's exit status.
# So it sees only plain names, and a launcher of ours puts the real command in and keeps the status.
work=$folder/.must
if [[ $work == *[^[:alnum:]_./+=,-]* ]]; then work=$(mktemp -d); else mkdir "$work"; fi || exit
trap 'cp -R "$work"/MUST_Output* "$folder" 2>/dev/null; rm -rf "$work"' EXIT
trap 'exit 143' TERM
launch() {
    if (($2 != ranks + 1)); then
        echo "MUST asks for $2 processes, but the job has $((ranks + 1)). Unset its layout variables." >&2
        echo 1 >"$work/status"; exit
    fi
    words=()
    for word in "${@:3}"; do
        if [[ $word -ef $work/program ]]; then words+=("${command[@]}"); else words+=("$word"); fi
    done
    cd "$folder" || exit
    "${launcher[@]}" "${words[@]}" <&0 &
    echo $! >"$work/launcher"
    wait $!
    echo $? >"$work/status"
}
cd "$work" || exit
{ echo '#!/bin/bash'; declare -p ranks launcher command folder work; declare -f launch; echo 'launch "$@"'; } >launch
chmod +x launch && ln -s "${command[0]}" program || exit

options=(--must:output json --must:mpiexec "$work/launch" --must:np -n)
((threads == 1)) || options+=(--must:hybrid)
mustrun "${options[@]}" -n "$ranks" "$work/program" <&0 &
must=$!
# After these errors MUST checks nothing more, and the ranks may wait until the time limit.
while kill -0 $must 2>/dev/null; do
    if grep -Eqs 'MUST_ERROR_(DEADLOCK|COLLECTIVE_[A-Z_]*MISMATCH)' MUST_Output.json; then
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
