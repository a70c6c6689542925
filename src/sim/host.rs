//! A simulated host: an SSH server that answers from its replies.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use russh::server::{self, Auth, ChannelOpenHandle, Msg, Session};
use russh::{Channel, ChannelId, ChannelMsg, MethodKind, MethodSet, SshId};

use super::listen::Port;
use super::machine::Machine;
use super::replies::{Replies, Reply};
use super::values::Values;
use super::{PASSWORD, USER, firmware, keys, wire};

const LARGEST_SCRIPT: usize = 1 << 20;

pub fn serve(port: Port, machine: Arc<Machine>) -> impl Future<Output = Option<()>> {
    let config = Arc::new(server::Config {
        server_id: SshId::Standard("SSH-2.0-bringup-sim".into()),
        keys: vec![keys::host_key(!machine.values().is("host.key", "changed"))],
        methods: MethodSet::from(&[MethodKind::Password][..]),
        auth_rejection_time: Duration::ZERO,
        ..server::Config::default()
    });
    let values = machine.values.subscribe();
    let converse = move |socket| {
        let (machine, config) = (machine.clone(), config.clone());
        async move {
            let Some(socket) = wire::connection(machine.chaos.as_ref(), "SSH", socket).await else {
                return;
            };
            if let Ok(running) = server::run_stream(
                config,
                socket,
                Host {
                    machine,
                    replies: Arc::default(),
                },
            )
            .await
            {
                _ = running.await;
            }
        }
    };
    port.serve(values, is_up, converse)
}

pub fn is_up(values: &Values) -> bool {
    values.is("host.answers", true) && values.is("power", "On") && !values.is("life.booting", true)
}

struct Host {
    machine: Arc<Machine>,
    replies: Arc<OnceLock<Result<Replies, String>>>,
}

impl server::Handler for Host {
    type Error = russh::Error;

    async fn auth_password(&mut self, user: &str, password: &str) -> Result<Auth, Self::Error> {
        let accepts = (user, password) == (USER, PASSWORD)
            && self.machine.values().is("host.accepts_login", true);
        Ok(if accepts {
            Auth::Accept
        } else {
            Auth::reject()
        })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        open: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        open.accept().await;
        tokio::spawn(converse(
            channel,
            self.machine.clone(),
            self.replies.clone(),
        ));
        Ok(())
    }

    async fn exec_request(
        &mut self,
        channel: ChannelId,
        _: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(channel)
    }
}

async fn converse(
    mut channel: Channel<Msg>,
    machine: Arc<Machine>,
    replies: Arc<OnceLock<Result<Replies, String>>>,
) -> Result<(), russh::Error> {
    let Some(commands) = read_commands(&mut channel, &machine).await else {
        return channel.close().await;
    };
    let mut status = 0;
    for (command, mark) in commands {
        let mut reply = command
            .as_ref()
            .map_or_else(Reply::default, |command| machine.reply(command, &replies));
        if let Some(mishap) = machine
            .chaos
            .as_ref()
            .zip(command)
            .and_then(|(chaos, command)| chaos.at(&command))
        {
            let Some(spoilt) = wire::command(mishap, reply, &channel).await else {
                return channel.close().await;
            };
            reply = spoilt;
        }
        if reply.hangs {
            while channel.wait().await.is_some() {}
            return Ok(());
        }
        if !machine.latency.is_zero() {
            tokio::time::sleep(machine.latency).await;
        }
        if let Some(mark) = mark {
            reply
                .stdout
                .extend(format!("\n{mark} {}\n", reply.status).bytes());
            reply.stderr += &format!("\n{mark}\n");
        }
        channel.data(&reply.stdout[..]).await?;
        channel.extended_data(1, reply.stderr.as_bytes()).await?;
        status = reply.status;
    }
    channel.exit_status(status).await?;
    channel.eof().await?;
    channel.close().await
}

/// Each command, with the mark to print after it. Of a script, only `mark=` and `probe` are understood.
async fn read_commands(
    channel: &mut Channel<Msg>,
    machine: &Machine,
) -> Option<Vec<(Option<String>, Option<String>)>> {
    let mut script = Vec::new();
    while script.len() < LARGEST_SCRIPT && !script.ends_with(b"exit; } # end\n") {
        match channel.wait().await? {
            ChannelMsg::Exec { command, .. } if command != b"exec sh -s" => {
                let command = String::from_utf8_lossy(&command).into_owned();
                let Some(job) = firmware::job_on_host(&command) else {
                    return Some(vec![(Some(command), None)]);
                };
                firmware::copied(machine, &job, &hash_input(channel).await?);
                return Some(Vec::new());
            }
            ChannelMsg::Data { data } => script.extend_from_slice(&data),
            ChannelMsg::Eof => break,
            _ => {}
        }
    }
    let words = shlex::split(str::from_utf8(&script).ok()?)?;
    let mark = words.iter().find_map(|word| word.strip_prefix("mark="))?;
    let probes = words
        .windows(2)
        .filter(|pair| pair[0] == "probe")
        .map(|pair| Some(pair[1].clone()));
    Some(
        [None]
            .into_iter()
            .chain(probes)
            .map(|command| (command, Some(mark.into())))
            .collect(),
    )
}

async fn hash_input(channel: &mut Channel<Msg>) -> Option<String> {
    let mut hash = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    loop {
        match channel.wait().await? {
            ChannelMsg::Data { data } => hash.update(&data),
            ChannelMsg::Eof => return Some(data_encoding::HEXLOWER.encode(hash.finish().as_ref())),
            _ => {}
        }
    }
}
