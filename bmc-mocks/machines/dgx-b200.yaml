# No real one was captured, so its BMC is a DGX H100's.
extends: dgx-h100
model: DGXB200
draw: 4200
firmware: {"HGX_FW_NVSwitch_[0-3]": null, "HGX_FW_NVSwitch_[0-1]": "35_2014_1660"}
gpu: {model: NVIDIA B200, vbios: 97.00.FA.00.09, power_limit: 1000, nvlink_rate: 53.125}
host: {cpu_model: INTEL(R) XEON(R) PLATINUM 8570}
software: {nvlsm: running}
nvswitch_ports: {board: MT_0000001121}
ports: {"mlx5_[0,3-6,9-11]": null, "mlx5_[4,7-10,13-15]": {}}
port_addresses: null
bench: {node: 845, pair: 690, ring: 685, bf16: 1480000}
