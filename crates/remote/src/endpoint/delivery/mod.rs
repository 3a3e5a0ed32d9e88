//! Sending a worker to a plain `sh`. `receive.sh` is the other half.

mod machine;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::path::PathBuf;

use tokio::io::{AsyncReadExt, AsyncSeekExt};
use toolyard_core::support::{random_id, spawn_blocking};

use self::machine::Machine;
use super::attempt::Attempt;
use crate::Error;
use crate::link::{Unanswered, printable};

pub(super) const DID_NOT_START: &str = "the worker that was sent did not answer (it must be built \
                                        for that machine, and is best linked statically)";
const NO_SHELL: &str = "no shell answered";
const NOT_SENT: &str = "the worker could not be sent";
const MARK: &str = "toolyard-delivery ";
const CHUNK: usize = 64 << 10;
const LONGEST_ANSWER: usize = 200;

/// A worker's program, ready to be sent.
pub(super) struct Parcel {
    path: PathBuf,
    file: tokio::fs::File,
    size: u64,
    hash: blake3::Hash,
    machine: Option<Machine>,
    /// Quoted for a shell.
    arguments: String,
    afresh: bool,
}

/// When the copy that the far side is starting got there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivered {
    Earlier,
    Now,
}

impl Parcel {
    pub(super) async fn open(words: &[OsString]) -> Result<Self, Error> {
        let wrong = |message: &str| Error::Endpoint { message: message.to_owned() };
        let (path, arguments) =
            words.split_first().ok_or_else(|| wrong("no worker is named to be sent"))?;
        let arguments: Option<Vec<&str>> = arguments.iter().map(|word| word.to_str()).collect();
        let arguments = arguments
            .and_then(|arguments| shlex::try_join(arguments).ok())
            .ok_or_else(|| wrong("the worker's arguments must be UTF-8, with no NUL"))?;
        let path = PathBuf::from(path);
        let unreadable = format!("cannot read the worker to be sent, {}", path.display());
        let read = spawn_blocking(move || Self::read(path, arguments)).await;
        read.unwrap_or_else(|error| Err(error.into()))
            .map_err(|error| wrong(&format!("{unreadable}: {error}")))
    }

    fn read(path: PathBuf, arguments: String) -> io::Result<Self> {
        let metadata = std::fs::metadata(&path)?;
        if !metadata.is_file() || metadata.len() == 0 {
            return Err(io::Error::other("it is not a program"));
        }
        let mut file = std::fs::File::open(&path)?;
        let mut header = Vec::new();
        (&mut file).take(machine::HEADER).read_to_end(&mut header)?;
        let hash = blake3::Hasher::new().update(&header).update_reader(&mut file)?.finalize();
        let size = file.stream_position()?;
        let machine = Machine::of_program(&header);
        Ok(Self { path, file: file.into(), size, hash, machine, arguments, afresh: false })
    }

    /// From now on it is sent even if the far side has a copy.
    pub(super) fn insist(&mut self) {
        self.afresh = true;
    }

    /// Returns when the shell is about to start the worker.
    pub(super) async fn deliver(&mut self, shell: &mut Attempt) -> Result<Delivered, Error> {
        let first = match shell.ask(&self.script(), MARK).await {
            Ok(first) if first.ends_with('\r') => Err(Unanswered::Terminal),
            other => other,
        };
        match first {
            Ok(first) => self.check_machine(first.trim_start_matches("machine").trim())?,
            Err(cause) => return Err(shell.explain(NO_SHELL, cause).await),
        }
        match self.hand_over(shell).await {
            Ok(delivered) => Ok(delivered),
            Err(cause) => Err(shell.explain(NOT_SENT, cause).await),
        }
    }

    fn script(&self) -> String {
        let Self { size, arguments, .. } = self;
        let file = format!("toolyard-worker-{:.32}", self.hash.to_hex().as_str());
        let part = format!("{:.16}.part", random_id());
        let afresh = if self.afresh { "yes" } else { "" };
        let body = include_str!("receive.sh");
        format!(
            "{{\nset +eu -- {arguments}\nty_file={file} ty_part={part} ty_size={size} \
             ty_afresh={afresh}\n{body}}}\n"
        )
    }

    /// Some shells would take another machine's program for a script, and run its bytes as commands.
    fn check_machine(&self, uname: &str) -> Result<(), Error> {
        match self.machine {
            Some(machine) if !machine.may_run_on(uname) => Err(Error::Endpoint {
                message: format!(
                    "{} is built for {machine}, but the far machine is {}; send a worker that is \
                     built for that",
                    self.path.display(),
                    shown(uname)
                ),
            }),
            _ => Ok(()),
        }
    }

    async fn hand_over(&mut self, shell: &mut Attempt) -> Result<Delivered, Unanswered> {
        let answer = shell.ask("", MARK).await?;
        if answer == "starting" && !self.afresh {
            return Ok(Delivered::Earlier);
        }
        expect(&answer, "send")?;
        self.send(shell).await?;
        expect(&shell.ask("", MARK).await?, "received")?;
        expect(&shell.ask("keep\n", MARK).await?, "starting")?;
        Ok(Delivered::Now)
    }

    async fn send(&mut self, shell: &mut Attempt) -> Result<(), Unanswered> {
        self.file.rewind().await?;
        let mut rest = (&mut self.file).take(self.size);
        let mut sent = blake3::Hasher::new();
        let mut chunk = vec![0; CHUNK];
        loop {
            let count = rest.read(&mut chunk).await?;
            if count == 0 {
                break;
            }
            sent.update(&chunk[..count]);
            shell.write(&chunk[..count]).await?;
        }
        if sent.finalize() != self.hash {
            return Err(refusal(format!("{} changed meanwhile; try again", self.path.display())));
        }
        Ok(())
    }
}

fn expect(answer: &str, expected: &str) -> Result<(), Unanswered> {
    if answer == expected {
        return Ok(());
    }
    Err(refusal(match answer.strip_prefix("lacks ") {
        Some(programs) => format!(
            "the far side lacks these programs: {}; add busybox there, or the worker itself",
            shown(programs)
        ),
        None if answer == "nowhere" => "no folder there can be written and run from; make one of \
                                        $HOME, $TMPDIR, /tmp, /var/tmp and /dev/shm so"
            .to_owned(),
        None => format!("the shell answered `{}`", shown(answer)),
    }))
}

fn refusal(why: String) -> Unanswered {
    Unanswered::Refused(Error::Connect { message: format!("{NOT_SENT}: {why}") })
}

fn shown(answer: &str) -> String {
    printable(&answer.chars().take(LONGEST_ANSWER).collect::<String>())
}
