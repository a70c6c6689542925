//! The platforms for NVIDIA's eight-GPU HGX baseboards, in any vendor's server.
//!
//! The servers vary, so these platforms describe only the GPUs. They have no model names: a
//! baseline names them, or they are recognised by their GPUs.

use super::definition::{GENERIC, GpuSpec, NvlinkFabric, Platform};

/// The GPUs of an HGX H100. The other baseboards are described by how they differ from these.
pub const H100_GPUS: GpuSpec = GpuSpec {
    count: 8,
    models: &["NVIDIA H100 80GB HBM3"],
    nvlinks: 18,
    nvlink_rate: 26.562,
    pcie_generation: 5,
    pcie_width: 16,
    fabric: NvlinkFabric::Baseboard { registers: true },
};

/// Any server with an HGX A100 baseboard.
pub const A100: Platform = Platform {
    name: "hgx-a100",
    gpus: Some(GpuSpec {
        models: &["NVIDIA A100-SXM4-*"],
        nvlinks: 12,
        nvlink_rate: 25.0,
        pcie_generation: 4,
        fabric: NvlinkFabric::Baseboard { registers: false },
        ..H100_GPUS
    }),
    ..GENERIC
};

/// Any server with an HGX H100 baseboard.
pub const H100: Platform = Platform {
    name: "hgx-h100",
    gpus: Some(H100_GPUS),
    ..GENERIC
};

/// Any server with an HGX H200 baseboard.
pub const H200: Platform = Platform {
    name: "hgx-h200",
    gpus: Some(GpuSpec {
        models: &["NVIDIA H200"],
        ..H100_GPUS
    }),
    ..GENERIC
};

/// Any server with an HGX B200 baseboard.
pub const B200: Platform = Platform {
    name: "hgx-b200",
    gpus: Some(GpuSpec {
        models: &["NVIDIA B200"],
        nvlink_rate: 53.125,
        ..H100_GPUS
    }),
    ..GENERIC
};

/// Whether a Redfish id or path belongs to the GPU baseboard.
///
/// The BMC passes requests for those on to the baseboard's own controller, which may have no power.
pub fn on_baseboard(id_or_path: &str) -> bool {
    id_or_path
        .split('/')
        .any(|segment| segment.starts_with("HGX_"))
}
