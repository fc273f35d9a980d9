# shellcheck shell=sh disable=SC2030,SC2031,SC2086
# Runs in the container, as the parent of an `exec` command. It needs a POSIX shell, cat, dd, sleep and /proc.
#
#   check
#     succeeds if this container has those
#   run own-ID SIZE file|lines COMMAND...
#     gives COMMAND the next SIZE bytes, and reports on lines that have ID. The last on stdout is "ID end"
#   stop ID
#     ends that command and its children, or else lists what is left and fails
#
# It travels in the request's URL, without these comments, so keep it short.

# Copies stdin to stdout, and leaves the count of whole and partial blocks in $copied, as in "12+1". Not every dd counts
# bytes, and BusyBox's wc and tee are too slow.
copy() {
  { copied=$(LC_ALL=C dd iflag=fullblock "$@" 2>&1 >&3); } 3>&1 || copied=
  copied=${copied#*records in?}
  copied=${copied%% records out*}
}

# The command inherits this shell's variables, so none is set on the way to it.
report() { echo "${LIFECYCLE_EXEC#own-} $*"; }

start() {
  (LIFECYCLE_EXEC=${LIFECYCLE_EXEC#own-} && exec "$@")
  report exit $? >&2
}

# Finds this script's $own processes, and the command's $running ones. A child may leave its session, lose its parent
# or clear its environment, so any of the three will do. No pid comes from outside: the container may have restarted.
scan() {
  own='' running='' names='' orphans='' shells='' forked=''
  for folder in /proc/[0-9]*; do
    words=$(cat "$folder/cmdline" "$folder/environ")
    read -r stat <"$folder/stat" || continue
    pid=${folder#/proc/}
    # State, parent, group and session come first. Ignored and caught signals are 31 and 32, where SIGINT is 2.
    set -- ${stat##*) }
    if [ "$1" = Z ] || [ "$pid" = "$self" ]; then continue; fi
    case $words in
      *"own-$id"*)
        own="$own $pid" family="$family $pid"
        [ "$4" -le 1 ] || family="$family $4"
        continue ;;
      *"LIFECYCLE_EXEC=$id"*) ;;
      *) has "$family" $pid || has "$family" $2 || has "$family" $4 || continue ;;
    esac
    running="$running $pid" family="$family $pid" names="$names, ${stat%)*})"
    [ "$2" != 1 ] || orphans="$orphans $pid"
    [ $((${31} & 2)) = 0 ] || forked="$forked $2"
    case $stat in *"(sh)"* | *"ash)"*) [ $((${32} & 2)) = 0 ] || shells="$shells $pid" ;; esac
  done
}

has() { case "$1 " in *" $2 "*) ;; *) return 1 ;; esac }

# Sends the signals $1 to those of the other arguments that have no child, so that each is reaped by its own parent.
# A shell that catches SIGINT, and has no child in the background, waits for its child and then ends.
signal_leaves() {
  signals=$1
  shift
  kill -STOP "$@"
  for pid; do
    children=$(cat /proc/$pid/task/*/children) || continue
    if [ -z "$children" ]; then
      has "$orphans" $pid || for name in $signals; do kill -$name $pid; done
    elif has "$shells" $pid && ! has "$forked" $pid; then
      kill -INT $pid
    fi
  done
  kill -CONT "$@"
}

stop() {
  read -r self _ </proc/self/stat
  read -r init </proc/1/comm
  family=
  scan
  for signal in TERM 0 0 0 0 0 0 0 0 KILL KILL KILL KILL KILL 0; do
    scan
    if [ -z "$running" ]; then
      # These go last: they keep the command from seeing an end of input that is cut short.
      for _ in 1 2 3; do [ -z "$own" ] || { signal_leaves KILL $own; scan; }; done
      return 0
    fi
    case $init in
      # As process 1, PostgreSQL adopts orphans. If a signal ends one, it takes that for a crash, and restarts.
      postgres | postmaster) signal_leaves "INT $signal" $running ;;
      *) kill -$signal $running ;;
    esac
    sleep 0.2 || sleep 1
  done
  return 1
} 2>/dev/null

# Passes on $2 blocks of $1 bytes, or fails.
feed() {
  [ $(($1 * $2)) = 0 ] || { copy "bs=$1" "count=$2" && [ "$copied" = "$2+0" ]; }
}

case $1 in
  check)
    echo | feed 1 1 && cat /proc/self/stat && sleep 0 ;;
  stop)
    id=$2
    stop || { echo "${names#, }"; exit 1; } ;;
  run)
    export LIFECYCLE_EXEC="$2"
    {
      id=${2#own-}
      # The runtime may drop output that is under way when a process ends, so this waits for a line that says that all
      # has arrived. An end of input in its place means that the client is gone.
      feed 65536 $(($3 / 65536)) && feed $(($3 % 65536)) 1 && report fed "$3" >&2 && exec >&- && read -r _ && exit
      until stop; do sleep 5; done
    } | {
      if [ "$4" = file ]; then
        shift 4
        start "$@" | { copy bs=65536; report wrote "$copied" >&2; }
      else
        shift 4
        start "$@"
      fi
      copy bs=1 count=1 >/dev/null
      report unread "$copied" >&2
      report end
      cat >/dev/null
    } ;;
esac
