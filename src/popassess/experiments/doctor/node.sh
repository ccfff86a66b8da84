# One rank of the doctor's job: records what it sees of its node, then starts MPI.
# usage: node.sh COUNTER_PROBE MPI_PROGRAM TOOL...    (either program may be missing)
facts="node-$(uname -n)-$$"
counters=$1 program=$2
shift 2
{
    echo "host=${SLURMD_NODENAME:-$(uname -n)}"
    for setting in perf_event_paranoid yama/ptrace_scope kptr_restrict; do
        echo "$setting=$(cat "/proc/sys/kernel/$setting" 2>/dev/null)"
    done
    echo "governor=$(cat /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor 2>/dev/null)"
    echo "clock=$(cat /sys/devices/system/clocksource/clocksource0/current_clocksource 2>/dev/null)"
    [ -x "$counters" ] && echo "counters=$("$counters")"
    for tool in "$@"; do
        echo "tool:$tool=$(command -v "$tool")"
    done
} >"$facts.partial" && mv "$facts.partial" "$facts.txt"
[ -x "$program" ] || exit 0
exec "$program"
