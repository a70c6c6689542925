extends: hgx-h100
gpu: {model: NVIDIA B200, vbios: 97.00.FA.00.09, power_limit: 1000, nvlink_rate: 53.125}
bench: {node: 845, pair: 690}
