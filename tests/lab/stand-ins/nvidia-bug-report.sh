#!/bin/sh
# Takes the options of NVIDIA's script, and like it appends to a gzipped file as it goes.
# While /usr/local/bin/gpu-is-hung exists, it stops half-way unless it is given --safe-mode.
log=nvidia-bug-report.log safe=
while [ $# -gt 0 ]; do
    case $1 in
        --output-file) log=$2; shift ;;
        --safe-mode) safe=yes ;;
        --help) exit 0 ;;
        *) echo "Error: Unknown option"; exit 1 ;;
    esac
    shift
done
[ "$(id -u)" = 0 ] || { echo "ERROR: Please run it as root."; exit 1; }
echo "begun in $(stat -c '%a %n' "$PWD")" | gzip -c >>"$log.gz"
[ -n "$safe" ] || [ ! -e /usr/local/bin/gpu-is-hung ] || sleep 120
{ head -c 300000 /dev/urandom; echo ended; } | gzip -c >>"$log.gz"
