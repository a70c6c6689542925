//! Gives a command on the host a stream of bytes. It needs no SFTP, which a switch may lack.

use std::io;

use futures::{Stream, StreamExt};
use russh::ChannelMsg;

use super::dial::Connection;
use crate::model::text::excerpt;

impl Connection {
    /// The caller sets the deadline.
    pub async fn feed(
        &self,
        command: &str,
        bytes: impl Stream<Item = io::Result<Vec<u8>>>,
    ) -> Result<(), String> {
        let broken = |error: russh::Error| format!("the connection broke: {error}");
        let (mut replies, input) = self
            .handle
            .channel_open_session()
            .await
            .map_err(broken)?
            .split();
        input.exec(false, command).await.map_err(broken)?;
        let sending = async {
            let mut bytes = std::pin::pin!(bytes);
            while let Some(chunk) = bytes.next().await {
                input
                    .data(&chunk.map_err(|error| error.to_string())?[..])
                    .await
                    .map_err(broken)?;
            }
            input.eof().await.map_err(broken)?;
            std::future::pending().await
        };
        let ending = async {
            let mut said = Vec::new();
            loop {
                match replies.wait().await {
                    Some(ChannelMsg::ExtendedData { data, .. }) if said.len() < 4096 => {
                        said.extend_from_slice(&data)
                    }
                    Some(ChannelMsg::ExitStatus { exit_status: 0 }) => return Ok(()),
                    Some(ChannelMsg::Close) | None => {
                        return Err(format!(
                            "the host refused it: {}",
                            excerpt(&String::from_utf8_lossy(&said))
                        ));
                    }
                    Some(_) => {}
                }
            }
        };
        tokio::select! { ended = ending => ended, failed = sending => failed }
    }
}
