extends: hgx-h100
gpu: {model: NVIDIA H200, vbios: 96.00.CF.00.02}
