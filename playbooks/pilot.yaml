# The default acceptance run. Each limit names its source. Agree them with your vendor, and edit a copy.
# A limit holds only for the `size`, `ranks`, `algorithm`, `transport` and `memory` that its stage gives.
# Quick tests that name a part come first, and tests of groups last, so that no search has to find a bad node.
schema: 1
stages:
  - {name: preflight, test: preflight}

  - name: nccl-node
    test: nccl
    scope: node
    size: 16GiB
    ranks: 8
    algorithm: auto
    platforms:
      dgx-h100: &h100-node {limits: {busbw: ">= 460 GB/s"}, source: Azure/azurehpc-health-checks for H100}
      hgx-h100: *h100-node
      dgx-h200: &h200-node {<<: *h100-node, source: "Azure/azurehpc-health-checks for H100, which has the same NVLinks"}
      hgx-h200: *h200-node
      hgx-a100: {limits: {busbw: ">= 228 GB/s"}, source: Azure/azurehpc-health-checks for A100}
      hgx-b200: &b200-node
        limits: {busbw: ">= 760 GB/s"}
        provisional: true
        source: 90 % of the 845 GB/s of one public run
      dgx-b200: *b200-node
      hgx-b300: &b300-node {<<: *b200-node, source: "the B200's, which has the same NVLinks"}
      dgx-b300: *b300-node
      gb200-nvl72:
        ranks: 4
        limits: {busbw: ">= 600 GB/s"}
        provisional: true
        source: about 90 % of the 662 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for one tray
      gb300-nvl72:
        ranks: 4
        limits: {busbw: ">= 616 GB/s"}
        provisional: true
        source: 90 % of the 685 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for one tray
      gh200:
        ranks: ">= 2"
        limits: {busbw: ">= 225 GB/s"}
        provisional: true
        source: half of NVLink's 450 GB/s in each direction
      pcie-gpu:
        size: 2GiB # small enough for any card's memory
        ranks: ">= 2"
        limits: {busbw: ">= 2 GB/s"}
        provisional: true
        source: only a floor, since the rate depends on the slots; set your own from a good server

  # Where no rate is given, each copy is only compared with like copies.
  - name: copies
    test: copy-bandwidth
    limits: {of_median: ">= 90 %"}
    platforms:
      dgx-h100: &hopper-copies
        limits: {to_gpu: ">= 48 GB/s", to_host: ">= 48 GB/s", gpu_to_gpu: ">= 335 GB/s", of_median: ">= 90 %"}
        source: Azure/azurehpc-health-checks for H100 and H200
      hgx-h100: *hopper-copies
      dgx-h200: *hopper-copies
      hgx-h200: *hopper-copies
      hgx-a100:
        limits: {to_gpu: ">= 21 GB/s", to_host: ">= 21 GB/s", gpu_to_gpu: ">= 238 GB/s", of_median: ">= 90 %"}
        source: Azure/azurehpc-health-checks for A100
      hgx-b200: &blackwell-copies
        limits: {to_gpu: ">= 48 GB/s", to_host: ">= 48 GB/s", gpu_to_gpu: ">= 691 GB/s", of_median: ">= 90 %"}
        provisional: true
        source: the H100's for 16 lanes of PCIe 5, and the GB200's, which has the same NVLinks
      dgx-b200: *blackwell-copies
      hgx-b300: *blackwell-copies
      dgx-b300: *blackwell-copies
      gb200-nvl72:
        limits: {to_gpu: ">= 181 GB/s", to_host: ">= 174 GB/s", gpu_to_gpu: ">= 691 GB/s", of_median: ">= 90 %"}
        provisional: true
        source: 90 % of the 201, 193 and 768 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for one tray
      gb300-nvl72:
        limits: {to_gpu: ">= 190 GB/s", to_host: ">= 174 GB/s", gpu_to_gpu: ">= 692 GB/s", of_median: ">= 90 %"}
        provisional: true
        source: 90 % of the 211, 193 and 769 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for one tray

  # No limit is published for these two, whose rates depend on the very command. So each GPU is compared
  # with its like, which suits every platform.
  - name: gemm
    test: gemm
    matrix: 8192
    precision: bf16
    duration: 60s
    limits: {of_median: ">= 90 %"}
    provisional: true
    source: only a comparison; huggingface/gpu-fryer allows a GPU to be 10 % slower than the best

  # Few figures are published for the other collectives, so the nodes are also compared with each other.
  - &all-gather
    name: all-gather
    test: nccl
    collective: all-gather
    scope: node
    size: 8GiB
    ranks: ">= 2"
    limits: {of_median: ">= 90 %"}
    provisional: true
    platforms: &nvlink-floors
      hgx-a100: {limits: {busbw: ">= 150 GB/s", of_median: ">= 90 %"}, source: "only a floor, at half of NVLink's 300 GB/s in each direction"}
      dgx-h100: &hopper-floor {limits: {busbw: ">= 225 GB/s", of_median: ">= 90 %"}, source: "only a floor, at half of NVLink's 450 GB/s in each direction"}
      hgx-h100: *hopper-floor
      dgx-h200: *hopper-floor
      hgx-h200: *hopper-floor
      gh200: *hopper-floor
      hgx-b200: &blackwell-floor {limits: {busbw: ">= 450 GB/s", of_median: ">= 90 %"}, source: "only a floor, at half of NVLink's 900 GB/s in each direction"}
      dgx-b200: *blackwell-floor
      hgx-b300: *blackwell-floor
      dgx-b300: *blackwell-floor
      gb200-nvl72: *blackwell-floor
      gb300-nvl72: *blackwell-floor
      pcie-gpu: {size: 2GiB, limits: {busbw: ">= 2 GB/s", of_median: ">= 90 %"}, source: "only a floor, since the rate depends on the slots"}

  - {<<: *all-gather, name: reduce-scatter, collective: reduce-scatter}

  - <<: *all-gather
    name: all-to-all
    collective: all-to-all
    platforms:
      <<: *nvlink-floors
      hgx-b300: &b300-all-to-all
        ranks: 8
        limits: {busbw: ">= 608 GB/s", of_median: ">= 90 %"}
        source: 90 % of the 676 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for one node
      dgx-b300: *b300-all-to-all
      gb200-nvl72:
        ranks: 4
        limits: {busbw: ">= 553 GB/s", of_median: ">= 90 %"}
        source: 90 % of the 615 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for one tray
      gb300-nvl72:
        ranks: 4
        limits: {busbw: ">= 562 GB/s", of_median: ">= 90 %"}
        source: 90 % of the 625 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for one tray

  # STREAM's rate depends on the DIMMs and the compiler, so nodes are only compared. Add `triad` from a good node.
  - name: stream
    test: host-stress
    loads: [stream]
    limits: {of_median: ">= 90 %"}
    provisional: true
    source: only a comparison of like nodes

  # Before `rdma`: a bad cable is named here for less rack time than a search of pairs takes.
  # Its limits are the test's own defaults, which docs/tests/link-quality.md gives with their sources.
  - {name: link-quality, test: link-quality, duration: 40s}

  - name: rdma
    test: rdma
    size: 1MiB
    memory: host
    platforms:
      dgx-h100: &ndr-rail
        limits: {bandwidth: ">= 380 Gb/s", latency: "<= 5 us"}
        source: oracle-quickstart/oci-hpc for 400 Gb/s rails, less 1 % since it takes the best of three peaks
      hgx-h100: *ndr-rail
      dgx-h200: *ndr-rail
      hgx-h200: *ndr-rail
      hgx-b200: *ndr-rail
      dgx-b200: *ndr-rail
      # This is for a ConnectX-8 that shows as two devices. As one of 800 Gb/s, it may get no more from
      # the host's memory. The NCCL stages test its whole rate.
      hgx-b300: &connectx-8
        limits: {bandwidth: ">= 375 Gb/s", latency: "<= 5 us"}
        source: oracle-quickstart/oci-hpc for B300
      dgx-b300: *connectx-8
      gb300-nvl72:
        limits: {bandwidth: ">= 375 Gb/s", latency: "<= 9 us"}
        source: oracle-quickstart/oci-hpc for B300, which has the same adapters, and its latency for GB300
      hgx-a100:
        limits: {bandwidth: ">= 190 Gb/s", latency: "<= 5 us"}
        source: Azure/aks-rdma-infiniband for 200 Gb/s rails; latency from oracle-quickstart/oci-hpc
      gb200-nvl72:
        limits: {bandwidth: ">= 384 Gb/s", latency: "<= 9 us"}
        source: oracle-quickstart/oci-hpc for GB200
      gh200: &any-network-rail
        limits: {of_median: ">= 90 %", latency: "<= 9 us"}
        provisional: true
        source: rails are only compared with each other; latency from oracle-quickstart/oci-hpc for GB200
      pcie-gpu: *any-network-rail

  # Azure measured its limits with both ends on one adapter. Here they are on two nodes.
  - name: gpudirect
    test: gpudirect
    size: 8MiB
    platforms:
      dgx-h100: &h100-gpudirect {limits: {bandwidth: ">= 380 Gb/s"}, source: Azure/azurehpc-health-checks for H100}
      hgx-h100: *h100-gpudirect
      dgx-h200: &h200-gpudirect {limits: {bandwidth: ">= 360 Gb/s"}, source: Azure/azurehpc-health-checks for H200 and GB200}
      hgx-h200: *h200-gpudirect
      gb200-nvl72: *h200-gpudirect
      hgx-b200: &b200-gpudirect {<<: *h200-gpudirect, provisional: true, source: "the H200's, which has the same adapters"}
      dgx-b200: *b200-gpudirect
      hgx-a100: {limits: {bandwidth: ">= 185 Gb/s"}, source: Azure/azurehpc-health-checks for A100}
      gb300-nvl72: &connectx-8-gpudirect # a ConnectX-8 is one device of 800 Gb/s, or two of 400
        limits: {of_link_rate: ">= 80 %", bandwidth: ">= 320 Gb/s"}
        provisional: true
        source: Azure/azurehpc-health-checks asks 80 % of a GB300's 800 Gb/s
      hgx-b300: *connectx-8-gpudirect
      dgx-b300: *connectx-8-gpudirect
      gh200: &any-network-gpudirect
        limits: {of_median: ">= 90 %"}
        provisional: true
        source: rails are only compared with each other
      pcie-gpu: *any-network-gpudirect

  # With NVLink and shared memory off, each GPU reaches the next through its own NIC, and so gets that NIC's
  # rate. The data crosses from rail to rail: skip this where the rails are separate networks.
  - name: nccl-loopback
    test: nccl
    scope: node
    transport: loopback
    size: 8GiB
    ranks: ">= 2"
    limits: {busbw: ">= 36 GB/s", of_median: ">= 90 %"}
    provisional: true
    source: Azure/azurehpc-health-checks for A100, doubled for 400 Gb/s rails
    platforms:
      hgx-a100: {limits: {busbw: ">= 18 GB/s", of_median: ">= 90 %"}, provisional: false, source: Azure/azurehpc-health-checks for A100}
      hgx-b300: &fast-loopback # with only 400 Gb/s for each GPU, take these entries out
        limits: {busbw: ">= 72 GB/s", of_median: ">= 90 %"}
        source: Azure/azurehpc-health-checks for A100, scaled to 800 Gb/s adapters
      dgx-b300: *fast-loopback
      gb300-nvl72: *fast-loopback
      gh200: {skip: true} # these are sold with any network, or none
      pcie-gpu: {skip: true}

  - {name: host-stress, test: host-stress, loads: [cpu, memory], duration: 40s}

  - name: storage # for shared storage, add a stage like this with its path and `scope: all`
    test: storage-read
    path: /raid
    mount: true
    size: 64GiB
    duration: 60s
    limits: {read: ">= 4 GB/s"}
    provisional: true
    source: only a floor; the DGX H100 SuperPOD reference architecture's "good" rate for shared storage

  - &storage-write
    name: storage-write
    test: storage-write
    path: /raid
    mount: true
    size: 64GiB
    duration: 60s
    limits: {write: ">= 2 GB/s", of_median: ">= 75 %"}
    provisional: true
    source: only a floor; half of the DGX H100 SuperPOD reference architecture's "good" read rate

  # Many healthy sites have no GPUDirect Storage, so this runs only where the baseline pins nvidia_fs.
  - name: gds
    test: gds
    only_if_pinned: true
    path: /raid
    mount: true
    size: 8GiB
    duration: 5s
    limits: {rate: ">= 4 GB/s", of_median: ">= 50 %"}
    provisional: true
    source: only a floor; the DGX H100 SuperPOD reference architecture's "good" rate for shared storage

  - {name: dcgm, test: dcgm, level: 2}

  - name: copies-nvlink # only an NVL72 has NVLink between nodes
    test: copy-bandwidth
    scope: pairs
    skip: true
    platforms:
      gb200-nvl72: &tray-copies
        skip: false
        limits: {gpu_to_gpu: ">= 718 GB/s", of_median: ">= 90 %"}
        provisional: true
        source: 90 % of the 798 GB/s that NVIDIA/cloud-native-docs shows for two GB200 trays
      gb300-nvl72: *tray-copies

  # Between two nodes NCCL chooses a tree, which sends little more than half as much over the rails as
  # a ring does. So a limit that was measured with a ring needs `algorithm: ring`.
  - name: nccl-pairs
    test: nccl
    scope: pairs
    size: 16GiB
    ranks: 16
    algorithm: auto
    transport: rdma
    platforms:
      dgx-h100: &hopper-pair {limits: {busbw: ">= 440 GB/s"}, source: oracle-quickstart/oci-hpc for H100 and H200}
      hgx-h100: *hopper-pair
      dgx-h200: *hopper-pair
      hgx-h200: *hopper-pair
      hgx-a100: {algorithm: ring, limits: {busbw: ">= 185 GB/s"}, source: oracle-quickstart/oci-hpc for A100}
      hgx-b200: &b200-pair
        size: 8GiB
        limits: {busbw: ">= 615 GB/s"}
        provisional: true
        source: 90 % of the 684 GB/s that dstack measured on GCP
      dgx-b200: *b200-pair
      hgx-b300: &b300-pair {limits: {busbw: ">= 700 GB/s"}, source: oracle-quickstart/oci-hpc for B300}
      dgx-b300: *b300-pair
      gb200-nvl72:
        ranks: 8
        algorithm: ring
        limits: {busbw: ">= 180 GB/s"}
        provisional: true
        source: where Azure/ai-infrastructure-on-azure warns for trays with four 400 Gb/s rails
      gb300-nvl72: # with only 400 Gb/s for each GPU, take the GB200's
        ranks: 8
        algorithm: ring
        limits: {busbw: ">= 348 GB/s"}
        provisional: true
        source: 87 % of the 400 GB/s of four 800 Gb/s adapters
      # These are sold with any network, so beyond a floor they are only compared with each other.
      gh200: &any-pair
        size: 2GiB
        ranks: ">= 2"
        algorithm: ring
        limits: {busbw: ">= 2 GB/s", of_median: ">= 90 %"}
        provisional: true
        source: only a floor, since the rate depends on the network; set your own from a good pair
      pcie-gpu: *any-pair

  - name: nccl-pairs-nvlink # only an NVL72 has NVLink between nodes
    test: nccl
    scope: pairs
    size: 16GiB
    algorithm: auto
    transport: nvlink
    skip: true
    platforms:
      gb200-nvl72: &nvlink-pair
        skip: false
        ranks: 8
        limits: {busbw: ">= 757 GB/s"}
        provisional: true
        source: 90 % of the 841 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for two GB300 trays
      gb300-nvl72: *nvlink-pair

  # A ring's bus bandwidth is the rate of the rails, so one limit serves any number of servers.
  - name: nccl-rack
    test: nccl
    scope: rack
    size: 8GiB
    ranks: ">= 16"
    algorithm: ring
    transport: rdma
    platforms:
      dgx-h100: &eight-rails
        limits: {busbw: ">= 348 GB/s"}
        provisional: true
        source: 87 % of the 400 GB/s of eight 400 Gb/s rails
      hgx-h100: *eight-rails
      dgx-h200: *eight-rails
      hgx-h200: *eight-rails
      hgx-b200: *eight-rails
      dgx-b200: *eight-rails
      hgx-b300: &faster-rails # with only 400 Gb/s for each GPU, take the B200's
        limits: {busbw: ">= 600 GB/s"}
        provisional: true
        source: 75 % of the 800 GB/s of eight 800 Gb/s adapters, since NVLink holds a ring back first
      dgx-b300: *faster-rails
      hgx-a100: {limits: {busbw: ">= 180 GB/s"}, source: Azure/aks-rdma-infiniband for A100}
      gb200-nvl72:
        ranks: 72
        algorithm: auto
        transport: nvlink
        limits: {busbw: ">= 750 GB/s"}
        provisional: true
        source: 90 % of the 835 GB/s that coreweave/nccl-tests shows for one rack
      gb300-nvl72:
        size: 16GiB
        ranks: 72
        algorithm: auto
        transport: nvlink
        limits: {busbw: ">= 800 GB/s"}
        source: where Azure/ai-infrastructure-on-azure warns for one rack
      gh200: &any-rack # compared with each other, and with the pairs
        size: 2GiB
        ranks: ">= 2"
        limits: {busbw: ">= 2 GB/s", of_median: ">= 90 %", of_pairs: ">= 80 %"}
        provisional: true
        source: only a floor, since the rate depends on the network
      pcie-gpu: *any-rack

  # Over the rails, an all-to-all falls towards one GPU's share of them as nodes are added.
  - name: all-to-all-rack
    test: nccl
    collective: all-to-all
    scope: rack
    size: 8GiB
    ranks: ">= 16"
    transport: rdma
    limits: {busbw: ">= 25 GB/s", of_median: ">= 90 %"}
    provisional: true
    source: only a floor, at half of a 400 Gb/s rail
    platforms:
      hgx-a100: {limits: {busbw: ">= 12.5 GB/s", of_median: ">= 90 %"}, source: "only a floor, at half of a 200 Gb/s rail"}
      hgx-b300: &b300-rack-all-to-all # with only 400 Gb/s for each GPU, take these entries out
        ranks: 16
        limits: {busbw: ">= 162 GB/s", of_median: ">= 90 %"}
        source: 90 % of the 181 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for two nodes
        other_ranks: [{ranks: "> 16", busbw: ">= 50 GB/s", provisional: true, source: "only a floor, at half of an 800 Gb/s adapter"}]
      dgx-b300: *b300-rack-all-to-all
      gb200-nvl72:
        ranks: ">= 8, <= 72"
        transport: nvlink
        limits: {busbw: ">= 553 GB/s", of_median: ">= 90 %"}
        source: 90 % of the lower of oracle-quickstart/oci-gpu-quickstarts' 615 GB/s for one tray and 623 for 16
      gb300-nvl72:
        ranks: ">= 8, <= 72"
        transport: nvlink
        limits: {busbw: ">= 562 GB/s", of_median: ">= 90 %"}
        source: 90 % of the lower of oracle-quickstart/oci-gpu-quickstarts' 625 GB/s for one tray and 649 for 16
      gh200: {skip: true} # these are sold with any network
      pcie-gpu: {skip: true}

  - name: nccl-all
    test: nccl
    scope: all
    size: 8GiB
    ranks: ">= 16"
    algorithm: ring
    transport: rdma
    platforms:
      dgx-h100: &all-rails
        limits: {busbw: ">= 348 GB/s"}
        provisional: true
        source: 87 % of the 400 GB/s of eight 400 Gb/s rails
      hgx-h100: *all-rails
      dgx-h200: *all-rails
      hgx-h200: *all-rails
      hgx-b200: *all-rails
      dgx-b200: *all-rails
      hgx-b300: &all-faster-rails
        limits: {busbw: ">= 600 GB/s"}
        provisional: true
        source: 75 % of the 800 GB/s of eight 800 Gb/s adapters, since NVLink holds a ring back first
      dgx-b300: *all-faster-rails
      hgx-a100: {limits: {busbw: ">= 180 GB/s"}, source: Azure/aks-rdma-infiniband for A100}
      gb200-nvl72:
        size: 16GiB
        ranks: 144
        algorithm: auto
        transport: nvlink
        limits: {busbw: ">= 729 GB/s"}
        provisional: true
        source: 90 % of the 810 GB/s that coreweave/nccl-tests shows for two racks
        other_ranks:
          - ranks: "> 144, <= 216"
            busbw: ">= 673 GB/s"
            provisional: true
            source: 90 % of the 748 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for three racks
          - ranks: "> 216, <= 1440"
            busbw: ">= 364 GB/s"
            provisional: true
            source: only a floor, at 90 % of the 405 GB/s that coreweave/nccl-tests shows for 20 racks
      gb300-nvl72:
        size: 16GiB
        ranks: 144
        algorithm: auto
        transport: nvlink
        limits: {busbw: ">= 664 GB/s"}
        provisional: true
        source: 90 % of the 738 GB/s that oracle-quickstart/oci-gpu-quickstarts shows for 32 trays in two racks
        other_ranks:
          - ranks: "> 144, <= 216"
            busbw: ">= 613 GB/s"
            provisional: true
            source: the GB200's for three racks, scaled by their figures for two
          - ranks: "> 216, <= 1440"
            busbw: ">= 331 GB/s"
            provisional: true
            source: only a floor; the GB200's for 20 racks, scaled by their figures for two
      gh200: &any-group # compared with each other, and with the pairs
        size: 2GiB
        ranks: ">= 2"
        limits: {busbw: ">= 2 GB/s", of_median: ">= 90 %", of_pairs: ">= 80 %"}
        provisional: true
        source: only a floor, since the rate depends on the network
      pcie-gpu: *any-group

  - name: training
    test: training
    scope: rack
    steps: 200
    limits: {of_median: ">= 75 %"}
    provisional: true
    source: only a comparison; NVIDIA/nvidia-resiliency-ext takes a score under 0.75 for a straggler

  # This shows most on shared storage. Give it that path, and the rate that each node is to get there.
  - {<<: *storage-write, name: checkpoint, test: checkpoint}

  - {name: soak, test: thermal-soak, duration: 4h}

  - {name: pulsed-soak, test: pulsed-soak, duration: 8m}

  - {name: preflight-after, test: preflight}

# What cannot be measured. With these lines in force, a rack is incomplete until a named person has
# confirmed each item on it: bringup attest RACK ITEM --by NAME
#checklist:
#  - {id: ups, text: The UPS carried the rack at full load for the agreed time}
#  - {id: clearances, text: The clearances in front of and behind the rack are as its maker requires}
#  - {id: labels, text: Every power and network cable is labelled at both ends}
