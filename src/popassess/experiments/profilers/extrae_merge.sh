# Merges Extrae's files in the folder $2 with the mpi2prv $1. Only a finished trace moves to the folder above.
cd "$2" || exit

# mpi2prv ends a listed path at its first space.
sed -i -n 's|.*/set-|set-|p' TRACE.mpits || exit

# It takes the first binary, B 0 "START-END OFFSET PATH", to be linked at a fixed address, and so finds no
# function of a position-independent program. Behind an empty entry, that is translated as a library is.
for symbols in set-*/*.sym; do
    grep -a -m 1 '^B ' "$symbols" | while read -r _ _ range offset program; do
        headers=$(LC_ALL=C readelf --program-headers --wide "${program%\"}")
        case $headers in *"file type is DYN"*) ;; *) continue ;; esac
        moved=$(echo "$headers" | awk '$1 == "LOAD" && /E 0x/ { print $3 " - " $2; exit }')
        address=$(printf %x $((0x$offset + $moved)))
        sed -i "s|^B 0 $range $offset |B 0 \"0-0 0 /bin/sh\"\nB 0 $range $address |" "$symbols"
    done
done

"$1" -f TRACE.mpits -paraver -o trace.prv && mv trace.pcf trace.row trace.prv ..
