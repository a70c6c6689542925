#!/bin/sh
# Installs what the lab tests need on Debian or Ubuntu. Run it as root, on a machine that you can spare.
set -eu
cd "$(dirname "$0")/../.."

packages="openssh-server openssh-client sudo openssl apache2-utils python3-venv shellcheck iproute2 procps
    fio openmpi-bin libopenmpi-dev munge slurmctld slurmd slurm-client chromium fonts-dejavu-core poppler-utils node-typescript"
# shellcheck disable=SC2086 # the list is meant to split
if ! dpkg -s $packages >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages
fi
mkdir -p /run/sshd

if [ ! -x target/lab/bin/rf_protocol_validator ]; then
    python3 -m venv target/lab
    target/lab/bin/pip install --quiet sushy-tools==2.2.0 redfishtool==1.1.8 redfish_protocol_validator==1.3.2
fi
