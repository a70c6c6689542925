//! A simulated fio that writes, and the job that runs gdsio on each GPU.

use serde_json::json;

use super::job::SimulatedOutput;
use super::tool_call::ToolCall;
use crate::model::units::GB_IN_A_GIB;

/// An H100 server's drives write 33.9 GB/s and read 55.3, in Azure's AI benchmarking guide.
const WRITE_SHARE_OF_READ: f64 = 0.6;
/// When every simulated write starts, in milliseconds since 1970. A simulated job takes no time, so
/// the real clock would only show how busy the simulator is.
const START_MILLIS: f64 = 1.8e12;

pub fn fio_write(call: &ToolCall<'_>) -> Option<SimulatedOutput> {
    let values = &call.values;
    let mut rate = rate_of_writes(call)? * call.noise;
    if call.command.contains(" gate ") {
        rate *= values.number("host.checkpoint").unwrap_or(1.0);
    }
    let seconds: f64 = call.setting("--runtime=")?.parse().ok()?;
    let millis = seconds * 1000.0 + 40.0;
    let delay = values.number("host.writes_late").unwrap_or(0.0) * 1000.0;
    let figures = json!({
        "bytes": (rate * 1e9) as u64,
        "millis": millis as u64,
        "ended": (START_MILLIS + delay + millis) as u64,
    });
    Some(SimulatedOutput::exited(0, call.print("fio-write", figures)))
}

/// All that the functions of `engine/node_gds.sh` print.
pub fn gdsio(call: &ToolCall<'_>) -> Option<SimulatedOutput> {
    let is_write = call.word_after("-I")? == "1";
    let of_drives = if is_write {
        rate_of_writes(call)?
    } else {
        call.values.number("bench.read")?
    };
    let seconds: f64 = call.word_after("-T")?.parse().ok()?;
    let mut gpus = Vec::new();
    for gpu in call.values.listed_gpus() {
        let rate = of_drives * gpu["gds"].as_f64().unwrap_or(1.0) * call.noise / GB_IN_A_GIB;
        let mebibytes = (rate * seconds * 1024.0) as u64;
        gpus.push(json!({"rate": format!("{rate:.6}"), "mebibytes": mebibytes}));
    }
    let state = call.values.text("host.gds").unwrap_or("direct");
    let figures = json!({
        "state": state,
        "io_type": if is_write { "WRITE" } else { "READ" },
        "seconds": format!("{seconds:.6}"),
        "gpus": gpus,
    });
    let status = u8::from(state == "absent");
    Some(SimulatedOutput::exited(
        status,
        call.print("gdsio", figures),
    ))
}

/// In GB/s. A site's own mock may be older than the value for writes.
fn rate_of_writes(call: &ToolCall<'_>) -> Option<f64> {
    let from_reads = || Some(call.values.number("bench.read")? * WRITE_SHARE_OF_READ);
    call.values.number("bench.write").or_else(from_reads)
}
