#!/bin/sh
# Installs what the lab tests need on Debian or Ubuntu. Run it as root, on a machine that you can spare.
set -eu
cd "$(dirname "$0")/../.."

packages="openssh-server openssh-client sudo openssl apache2-utils python3-venv shellcheck iproute2 procps
    fio openmpi-bin libopenmpi-dev munge slurmctld slurmd slurm-client chromium fonts-dejavu-core poppler-utils node-typescript
    dnsmasq-base busybox-static curl ibsim-utils libumad2sim0 infiniband-diags ansible-core groff-base hpcc stress-ng stressapptest snmp"
# shellcheck disable=SC2086 # the list is meant to split
if ! dpkg -s $packages >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages
fi
mkdir -p /run/sshd

# These would start daemons, or take over the machine's network and its next boot, so they are only unpacked.
unpacked="cloud-init netplan.io libnetplan0 kea-dhcp4-server kea-common network-manager libnm0 lldpd opensm prometheus"
libraries="python3-yaml python3-jsonschema python3-jinja2 python3-configobj python3-jsonpatch python3-netifaces
    python3-requests python3-oauthlib python3-serial python3-rich liblog4cplus-2.0.5 libmariadb3 libpq5 libyaml-0-2
    libevent-2.1-7 libsnmp40 libopensm9 libosmcomp5 libosmvendor5"
if [ ! -x target/unpacked/usr/bin/promtool ]; then
    rm -rf target/unpacked target/debs
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $libraries
    mkdir -p target/debs
    # shellcheck disable=SC2086
    (cd target/debs && apt-get download -qq $unpacked && for deb in *.deb; do dpkg -x "$deb" root; done)
    mv target/debs/root target/unpacked
fi

if [ ! -x target/lab/bin/mypy ]; then
    python3 -m venv target/lab
    target/lab/bin/pip install --quiet sushy-tools==2.2.0 redfishtool==1.1.8 redfish_protocol_validator==1.3.2 pykickstart==3.78 \
        mypy==2.5.0 ruff==0.17.8
fi

# Installing snmpd would start it, so it is only unpacked. snmpsim-data has the walks of real PDUs that it serves.
if [ ! -x target/lab/snmp/usr/sbin/snmpd ]; then
    work=$(mktemp -d)
    target/lab/bin/pip install --quiet --no-deps --target "$work/data" snmpsim-data==1.0.1
    mkdir -p target/lab/snmp
    cp "$work"/data/snmpsim_data/data/UPS/apc-*.snmprec target/lab/snmp
    (cd "$work" && apt-get download -qq snmpd)
    dpkg -x "$work"/snmpd_*.deb target/lab/snmp
    rm -r "$work"
fi

if [ ! -x target/kubernetes/bin/kube-apiserver ]; then
    micromamba create -y -q -p "$PWD/target/kubernetes" -c conda-forge \
        kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
fi

# Debian 12 has neither of these. Both come from conda-forge, so micromamba must be on the PATH.
[ -x target/apptainer/bin/apptainer ] || micromamba create -qy -p "$PWD/target/apptainer" -c conda-forge apptainer=1.4
[ -x target/openmpi5/bin/mpirun ] || micromamba create -qy -p "$PWD/target/openmpi5" -c conda-forge openmpi=5.0
