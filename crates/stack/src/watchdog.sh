# Cleans up after a server's owner, however it ends. $1 is a directory to remove, or empty.
# Each line of input lists what runs now, as SIGNAL:PID, and the input ends when the owner does.
trap '' HUP INT TERM
running=
while read -r line; do running=$line; done
for process in $running; do
    pid=${process#*:}
    kill -s "${process%:*}" "$pid"
    kill -s CONT "$pid"
    tries=70
    while [ $((tries -= 1)) -gt 0 ] && kill -s 0 "$pid"; do
        # A zombie has ended, though a container may have nobody to collect it.
        grep -qs '^State:.Z' "/proc/$pid/status" && break
        sleep 0.1
    done
    kill -s KILL -- "-$pid"
done
[ -z "$1" ] || rm -rf -- "$1"
