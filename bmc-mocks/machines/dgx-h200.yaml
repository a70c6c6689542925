extends: dgx-h100
model: DGXH200
gpu: {model: NVIDIA H200, vbios: 96.00.CF.00.02}
