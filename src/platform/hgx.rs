//! Eight-GPU HGX baseboards, in any vendor's server. The server's own shape varies.

use super::{Fabric, GENERIC, Gpus, Platform};

pub const H100_GPUS: Gpus = Gpus {
    count: 8,
    models: &["NVIDIA H100 80GB HBM3"],
    nvlinks: 18,
    nvlink_rate: 26.562,
    pcie_generation: 5,
    pcie_width: 16,
    fabric: Fabric::Baseboard { registers: true },
};

pub const A100: Platform = Platform {
    name: "hgx-a100",
    gpus: Some(Gpus {
        models: &["NVIDIA A100-SXM4-*"],
        nvlinks: 12,
        nvlink_rate: 25.0,
        pcie_generation: 4,
        fabric: Fabric::Baseboard { registers: false },
        ..H100_GPUS
    }),
    ..GENERIC
};

pub const H100: Platform = Platform {
    name: "hgx-h100",
    gpus: Some(H100_GPUS),
    ..GENERIC
};

pub const H200: Platform = Platform {
    name: "hgx-h200",
    gpus: Some(Gpus {
        models: &["NVIDIA H200"],
        ..H100_GPUS
    }),
    ..GENERIC
};

pub const B200: Platform = Platform {
    name: "hgx-b200",
    gpus: Some(Gpus {
        models: &["NVIDIA B200"],
        nvlink_rate: 53.125,
        ..H100_GPUS
    }),
    ..GENERIC
};
