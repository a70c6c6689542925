//! Streams bytes to the input of a command on a host. This copies a file without SFTP, which a
//! switch may lack.

use std::io;
use std::pin::pin;

use futures::{Stream, StreamExt};
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};

use super::connection::Connection;
use crate::model::text::excerpt;

/// No more of a command's standard error is collected once this much has been.
const MAX_STDERR_BYTES: usize = 4096;

impl Connection {
    /// Runs `command` with `chunks` as its input, and succeeds if the command exits with 0. There
    /// is no deadline, so the caller must set one.
    pub async fn run_with_input(
        &self,
        command: &str,
        chunks: impl Stream<Item = io::Result<Vec<u8>>>,
    ) -> Result<(), String> {
        let channel = self.handle.channel_open_session().await.map_err(broken)?;
        let (mut output, input) = channel.split();
        input.exec(false, command).await.map_err(broken)?;
        // The command may end before it has read everything, so both are waited for at once. If
        // the input is all sent without an error, only the command's end is still waited for.
        tokio::select! {
            result = wait_for_exit(&mut output) => result,
            Err(error) = send_all(&input, chunks) => Err(error),
        }
    }
}

/// Sends every chunk, and then closes the command's input.
async fn send_all(
    input: &ChannelWriteHalf<Msg>,
    chunks: impl Stream<Item = io::Result<Vec<u8>>>,
) -> Result<(), String> {
    let mut chunks = pin!(chunks);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| error.to_string())?;
        input.data(chunk.as_slice()).await.map_err(broken)?;
    }
    input.eof().await.map_err(broken)
}

/// Waits for the command to end. Unless it exits with 0, the error quotes its standard error.
async fn wait_for_exit(output: &mut ChannelReadHalf) -> Result<(), String> {
    let mut stderr = Vec::new();
    loop {
        match output.wait().await {
            Some(ChannelMsg::ExtendedData { data, .. }) if stderr.len() < MAX_STDERR_BYTES => {
                stderr.extend_from_slice(&data);
            }
            Some(ChannelMsg::ExitStatus { exit_status: 0 }) => return Ok(()),
            Some(ChannelMsg::Close) | None => {
                let stderr = excerpt(&String::from_utf8_lossy(&stderr));
                return Err(format!("the host refused it: {stderr}"));
            }
            Some(_) => {}
        }
    }
}

fn broken(error: russh::Error) -> String {
    format!("the connection broke: {error}")
}
