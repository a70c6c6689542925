# The default acceptance run. Each limit names its source. Agree them with your vendor, and edit a copy.
schema: 1
stages:
  - {name: preflight, test: preflight}

  - {name: dcgm, test: dcgm, level: 2}

  - name: nccl-node
    test: nccl
    scope: node
    size: 16GiB
    ranks: 8
    platforms:
      dgx-h100: &h100-node {limits: {busbw: ">= 460 GB/s"}, source: Azure/azurehpc-health-checks for H100}
      hgx-h100: *h100-node
      dgx-h200: &h200-node {limits: {busbw: ">= 431 GB/s"}, source: Azure/azurehpc-health-checks for H200}
      hgx-h200: *h200-node
      hgx-a100: {limits: {busbw: ">= 228 GB/s"}, source: Azure/azurehpc-health-checks for A100}
      hgx-b200:
        limits: {busbw: ">= 760 GB/s"}
        provisional: true
        source: 90 % of the 845 GB/s of one public run
      gb200-nvl72: &nvlink-5
        ranks: 4
        limits: {busbw: ">= 600 GB/s"}
        provisional: true
        source: two thirds of NVLink's 900 GB/s in each direction

  - name: rdma
    test: rdma
    platforms:
      dgx-h100: &h100-rail
        limits: {bandwidth: ">= 380 Gb/s", latency: "<= 5 us"}
        source: Azure/azurehpc-health-checks for H100; latency from oracle-quickstart's health checks
      hgx-h100: *h100-rail
      dgx-h200: &h200-rail
        limits: {bandwidth: ">= 360 Gb/s", latency: "<= 5 us"}
        source: Azure/azurehpc-health-checks for H200; latency from oracle-quickstart's health checks
      hgx-h200: *h200-rail
      hgx-b200:
        limits: {bandwidth: ">= 380 Gb/s", latency: "<= 5 us"}
        provisional: true
        source: the H100's, which has the same 400 Gb/s rails
      hgx-a100:
        limits: {bandwidth: ">= 180 Gb/s", latency: "<= 5 us"}
        source: Azure/azurehpc-health-checks for HDR; latency from oracle-quickstart's health checks
      gb200-nvl72:
        limits: {bandwidth: ">= 384 Gb/s", latency: "<= 9 us"}
        source: oracle-quickstart's health checks for 400 Gb/s rails

  - name: nccl-pairs
    test: nccl
    scope: pairs
    size: 16GiB
    ranks: 16
    transport: rdma
    platforms:
      dgx-h100: &hopper-pair {limits: {busbw: ">= 440 GB/s"}, source: oracle-quickstart/oci-hpc for H100 and H200}
      hgx-h100: *hopper-pair
      dgx-h200: *hopper-pair
      hgx-h200: *hopper-pair
      hgx-a100: {limits: {busbw: ">= 185 GB/s"}, source: oracle-quickstart/oci-hpc for A100}
      hgx-b200:
        size: 8GiB
        limits: {busbw: ">= 615 GB/s"}
        provisional: true
        source: 90 % of the 684 GB/s that dstack measured on GCP
      gb200-nvl72:
        ranks: 8
        limits: {busbw: ">= 180 GB/s"}
        provisional: true
        source: where Azure/ai-infrastructure-on-azure warns for GB300, which has the same four rails

  - name: nccl-pairs-nvlink # only an NVL72 has NVLink between nodes
    test: nccl
    scope: pairs
    size: 16GiB
    transport: nvlink
    skip: true
    platforms:
      gb200-nvl72: {<<: *nvlink-5, ranks: 8, skip: false}

  - name: nccl-rack
    test: nccl
    scope: rack
    size: 8GiB
    ranks: ">= 16"
    transport: rdma
    platforms: &many-nodes
      dgx-h100: &eight-rails
        limits: {busbw: ">= 348 GB/s"}
        provisional: true
        source: 90 % of the 387 GB/s that coreweave/nccl-tests shows for 96 ranks on 400 Gb/s rails
      hgx-h100: *eight-rails
      dgx-h200: *eight-rails
      hgx-h200: *eight-rails
      hgx-b200: *eight-rails
      hgx-a100: {limits: {busbw: ">= 180 GB/s"}, source: Azure/aks-rdma-infiniband for A100}
      gb200-nvl72:
        ranks: 72
        transport: nvlink
        limits: {busbw: ">= 750 GB/s"}
        provisional: true
        source: 90 % of the 835 GB/s that coreweave/nccl-tests shows for one rack

  - name: nccl-all
    test: nccl
    scope: all
    size: 8GiB
    ranks: ">= 16"
    transport: rdma
    platforms:
      <<: *many-nodes
      gb200-nvl72:
        size: 16GiB
        ranks: 144
        transport: nvlink
        limits: {busbw: ">= 729 GB/s"}
        provisional: true
        source: 90 % of the 810 GB/s that coreweave/nccl-tests shows for two racks

  - name: storage # for shared storage, add a stage like this with its path and `scope: all`
    test: storage-read
    path: /raid
    mount: true
    size: 64GiB
    duration: 60s
    limits: {read: ">= 4 GB/s"}
    source: the DGX H100 SuperPOD reference architecture's "good" rate for one node

  - {name: soak, test: thermal-soak, duration: 4h}

  - {name: preflight-after, test: preflight}
