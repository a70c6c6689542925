#!/bin/sh
# Finds or runs NVIDIA's nvidia-bug-report.sh on a host. bringup sends this to the input of `sh -s`.
#
#   bug-report look SUDO                                prints the script's path
#   bug-report run SUDO SECONDS MIB [--safe-mode]       prints the report, even an incomplete one
#
# SUDO is `sudo` or `no-sudo`. The result follows a marker line on standard output. The exit status
# says how it went, as engine/bug_report.rs expects, and the last line of standard error says why.

NOT_INSTALLED=10 UNTRUSTED=11 NO_ROOT=12 TIMED_OUT=13 TOO_LARGE=14 FAILED=15

# The login's own PATH may begin with folders that it can write, and some of this runs as root.
PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin
LC_ALL=C
export PATH LC_ALL

give_up() {
    printf '\n%s\n' "$2" >&2
    exit "$1"
}

begin_result() {
    echo bringup-result
}

# Sets $script. Only root may be able to change it, or any folder above it.
find_script() {
    script=$(command -v nvidia-bug-report.sh) || give_up $NOT_INSTALLED "not found"
    script=$(readlink -f "$script") || give_up $NOT_INSTALLED "not found"
    part=$script
    while [ -n "$part" ]; do
        [ -n "$(find "$part" -prune -user 0 ! -perm -002)" ] || give_up $UNTRUSTED "$part"
        [ "$(id -u)" = 0 ] || [ ! -w "$part" ] || give_up $UNTRUSTED "$part"
        part=${part%/*}
    done
}

# Sets $sudo to what makes a command run as root. With -n, sudo never asks for a password.
find_sudo() {
    sudo=
    [ "$(id -u)" != 0 ] || return 0
    [ "$1" = sudo ] || give_up $NO_ROOT "$script"
    sudo='sudo -n'
    # A look leaves the script alone if it can. But `sudo -l` also lists what needs a password, so
    # running it is the only sure test.
    [ "$mode" = look ] && $sudo -l "$script" >/dev/null 2>&1 && return 0
    $sudo "$script" --help >/dev/null 2>&1 || give_up $NO_ROOT "$script"
}

# Runs the script within the limits. Only root can be sure to stop it, so the limits are set as root
# unless sudo allows nothing but the script itself.
run_limited() {
    # ulimit counts in blocks of 512 bytes, or of 1024 in some shells.
    limits="umask 022; ulimit -f $((mebibytes * 2048)); exec timeout -k 5 $seconds \"\$@\""
    set -- "$script" --output-file "$folder/report.log" "$@"
    if $sudo sh -c : 2>/dev/null; then
        $sudo sh -c "$limits" sh "$@"
    else
        # shellcheck disable=SC2086 # $sudo is two words.
        sh -c "$limits" sh $sudo "$@"
    fi
}

# A process that is stuck in the driver cannot be killed, so this never waits for the process itself.
await_end() {
    deadline=$(($(date +%s) + seconds + 10))
    until [ -s "$folder/status" ] || [ "$(date +%s)" -ge "$deadline" ]; do
        # If bringup has gone, this raises SIGPIPE, and the folder is removed.
        echo
        sleep 1
    done
    status=$(cat "$folder/status" 2>/dev/null)
}

# The script adds .gz to the name if the host has gzip.
print_report() {
    report=$folder/report.log.gz
    [ -f "$report" ] || report=$folder/report.log
    [ -s "$report" ] || return 0
    reader=
    [ -r "$report" ] || reader=$sudo
    $reader head -c $((mebibytes << 20)) "$report" || give_up $FAILED "its report cannot be read"
    if [ -n "$(find "$report" -size +$(((mebibytes << 20) - 1))c)" ]; then
        give_up $TOO_LARGE "$mebibytes MiB"
    fi
}

run() {
    seconds=$1 mebibytes=$2
    shift 2
    folder=$(mktemp -d /tmp/bringup-bug-report.XXXXXX) || give_up $FAILED "/tmp cannot be written"
    trap 'cd /; rm -rf "$folder"' EXIT
    trap 'exit 1' HUP INT PIPE TERM
    cd "$folder" || give_up $FAILED "/tmp cannot be entered"

    { run_limited "$@"; echo $? >status; } >output 2>&1 &
    await_end
    begin_result
    print_report
    case $status in
        0) ;;
        '' | 124 | 137) give_up $TIMED_OUT "$seconds s" ;;
        *) give_up $FAILED "it exited with $status: $(grep . output | tail -n 1)" ;;
    esac
}

main() {
    mode=$2
    find_script
    find_sudo "$3"
    shift 3
    if [ "$mode" = look ]; then
        begin_result
        printf '%s\n' "$script"
    else
        run "$@"
    fi
}

# The input is the rest of this script, which no command may read.
main "$@" </dev/null; exit
