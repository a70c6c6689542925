//! Runs a script on a host, and streams what it prints to this machine. Unlike a `Script`'s output,
//! that may be binary and larger than the memory.

use std::io::Write;

use russh::ChannelMsg;

use super::connection::Connection;
use crate::model::text::{excerpt, size_in_words};

/// The most that may come before the marker. A login may print a banner.
const MAX_PREAMBLE_BYTES: usize = 1 << 20;
/// How much of the end of standard error is kept.
const MAX_STDERR_BYTES: usize = 4096;

/// A script whose result is its standard output.
pub struct Fetch<'a> {
    /// The command that reads the script from its input. Any login shell must understand it.
    pub command: &'a str,
    pub script: &'a str,
    /// What the script prints just before its result.
    pub marker: &'a str,
    /// The largest result that is taken, in bytes.
    pub limit: u64,
}

/// How a [`Fetch`] ended.
pub struct Fetched {
    /// The script's exit status.
    pub status: u32,
    /// The last line of its standard error.
    pub last_error: String,
}

impl Fetch<'_> {
    /// Runs the script, and writes its result to `sink`. The caller must set a deadline.
    pub async fn run(
        &self,
        connection: &Connection,
        sink: &mut impl Write,
    ) -> Result<Fetched, String> {
        let broken = |error| format!("the connection broke: {error}");
        let opening = connection.handle.channel_open_session();
        let mut channel = opening.await.map_err(broken)?;
        channel.exec(false, self.command).await.map_err(broken)?;
        // A host that runs no shell may have closed the channel already. Its status says so.
        _ = channel.data_bytes(self.script.to_owned()).await;

        let mut output = Output::BeforeMarker(Vec::new());
        let mut stderr = Vec::new();
        let mut status = None;
        loop {
            match channel.wait().await {
                Some(ChannelMsg::Data { data }) => self.take(&mut output, &data, sink)?,
                Some(ChannelMsg::ExtendedData { data, .. }) => {
                    stderr.extend_from_slice(&data);
                    stderr.drain(..stderr.len().saturating_sub(MAX_STDERR_BYTES));
                }
                // More output may follow the status.
                Some(ChannelMsg::ExitStatus { exit_status }) => status = Some(exit_status),
                Some(ChannelMsg::Close) => break,
                None => return Err("the connection broke".into()),
                Some(_) => {}
            }
        }

        let stderr = String::from_utf8_lossy(&stderr);
        let last_error = excerpt(stderr.trim_end().lines().last().unwrap_or(""));
        match (status, output) {
            (None, _) => Err("the script was killed on the host".into()),
            (Some(0), Output::BeforeMarker(_)) => Err("the login gave no shell".into()),
            (Some(status), _) => Ok(Fetched { status, last_error }),
        }
    }

    /// Passes on as much of `data` as comes after the marker.
    fn take(&self, output: &mut Output, data: &[u8], sink: &mut impl Write) -> Result<(), String> {
        match output {
            Output::BeforeMarker(preamble) => {
                preamble.extend_from_slice(data);
                if let Some(start) = memchr::memmem::find(preamble, self.marker.as_bytes()) {
                    let rest = preamble.split_off(start + self.marker.len());
                    *output = Output::Result { size: 0 };
                    return self.take(output, &rest, sink);
                }
                if preamble.len() > MAX_PREAMBLE_BYTES {
                    return Err("the login printed too much".into());
                }
                Ok(())
            }
            Output::Result { size } => {
                *size += data.len() as u64;
                if *size > self.limit {
                    return Err(format!("it is larger than {}", size_in_words(self.limit)));
                }
                let written = sink.write_all(data);
                written.map_err(|error| format!("it cannot be saved here: {error}"))
            }
        }
    }
}

/// How far the script's standard output has got.
enum Output {
    BeforeMarker(Vec<u8>),
    Result { size: u64 },
}
