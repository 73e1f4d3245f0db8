# shellcheck shell=sh
# Kills the process trees of running tasks when Stepwell dies without the chance to.
# Stepwell writes "+ PID" as a task starts and "- PID" as it ends; its death closes the pipe.
# A process that is just starting writes "? PID" itself, which holds until the next line.

kill_descendants() {
    kill -s STOP "$1"
    for list in /proc/"$1"/task/*/children; do
        children=
        read -r children <"$list"
        for child in $children; do
            kill_descendants "$child"
        done
    done
    kill -s KILL "$1"
}

# A service manager signals every process at once, and this one has to outlive Stepwell.
trap '' HUP INT TERM
roots=' '
starting=
while read -r change root; do
    starting=
    case $change$roots in
    \?*) starting=$root ;;
    +*) roots="$roots$root " ;;
    -*" $root "*) roots="${roots%% "$root" *} ${roots#* "$root" }" ;;
    esac
done
for root in $roots $starting; do
    kill -s STOP -- "-$root"
    kill_descendants "$root"
    kill -s KILL -- "-$root"
done
