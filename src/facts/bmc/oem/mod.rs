//! Reads what vendors say outside the standard's properties, with one file for each vendor.
//!
//! The generic parsers ask the questions here, and name no vendor's key themselves. A key that is
//! in a reply shows whose it is, so none of this depends on recognising the BMC's dialect.

mod cray;
mod dell;
mod delta;
mod hpe;
mod nvidia;
mod supermicro;

pub use self::cray::setting_value;
pub use self::dell::id_without_version;
pub use self::delta::{InputSensor, input_sensor, is_output_off};
pub use self::hpe::{
    device_owner, fan_speed, gpu_devices, has_lost_input, is_repaired, module_status,
};
pub use self::nvidia::{NvidiaPart, is_nvidia_fabric, is_nvlink, tray_slot};
pub use self::supermicro::is_wet;
