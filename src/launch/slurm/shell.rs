//! One shell, here or on a login node, that serves a whole command: sites ask for a second factor at each log-in.
//!
//! Scripts travel on its standard input, so nothing of the user's passes through ssh's words or a login shell.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::base::text::Text;
use crate::launch::process::{self, Owned};
use crate::launch::{Failure, Outcome, new_run_id};

const SERVER: &str = include_str!("../../../stdlib/shell/serve.sh");
const SSH_OPTIONS: [&str; 4] =
    ["ServerAliveInterval=15", "ServerAliveCountMax=4", "ConnectTimeout=30", "RemoteCommand=none"];

/// Another try after one of these could lock the account.
const BARRED: [&str; 5] =
    ["Permission denied", "Host key verification failed", "Too many authentication", "Bad configuration", "Bad owner"];

pub struct Shell {
    pub login: Option<Text>,
    connection: Option<Connection>,
}

struct Connection {
    child: Owned,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    errors: JoinHandle<String>,
    /// The word that ends each answer.
    mark: String,
}

impl Shell {
    pub fn new(login: Option<Text>) -> Self {
        Self { login, connection: None }
    }

    /// The status of a script, and all that it printed. A broken connection is made anew by the next call.
    pub fn run(&mut self, script: &str) -> Outcome<(u8, Vec<u8>)> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect()?,
        };
        let encoded = STANDARD.encode(script);
        let Some(answer) = connection.ask(&format!("{}\n{encoded}", encoded.len())) else {
            return Err(self.failure(connection));
        };
        self.connection = Some(connection);
        Ok(answer)
    }

    fn connect(&self) -> Outcome<Connection> {
        let mut command = Command::new(if self.login.is_some() { "ssh" } else { "bash" });
        if let Some(login) = &self.login {
            command.args(SSH_OPTIONS.iter().flat_map(|option| ["-o", option])).args(["-T", "--", login, "bash", "-l"]);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = process::spawn(&mut command, "accelc reaches Slurm through your own ssh and bash")?;
        let is_logging_in = Arc::new(AtomicBool::new(true));
        let flag = is_logging_in.clone();
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let mut connection = Connection {
            child: Owned(child),
            input,
            output: BufReader::new(output),
            errors: process::gather(errors, move |_| flag.load(Ordering::Relaxed)),
            mark: format!("accelc-{}{}", new_run_id(), new_run_id()),
        };
        // What the profile prints comes before the first answer.
        if connection.ask(&format!("mark={}\n{SERVER}", connection.mark)).is_none() {
            return Err(self.failure(connection));
        }
        is_logging_in.store(false, Ordering::Relaxed);
        Ok(connection)
    }

    fn failure(&self, Connection { mut child, input, errors, .. }: Connection) -> Failure {
        drop(input);
        let _ = child.0.wait();
        // A master connection that stays in the background keeps the stream open.
        for _ in (0..100).take_while(|_| !errors.is_finished()) {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let said = if errors.is_finished() { errors.join().unwrap_or_default() } else { String::new() };
        let login = self.login.as_deref().unwrap_or("this machine");
        match said.lines().rfind(|line| BARRED.iter().any(|words| line.contains(words))) {
            Some(line) if self.login.is_some() => Failure::Barred {
                problem: format!("cannot log in to {login}: {line}"),
                help: format!("accelc uses your own ssh, so make `ssh {login}` work first"),
            },
            _ => Failure::Unreachable(
                said.lines().next_back().map_or(format!("the connection to {login} broke"), String::from),
            ),
        }
    }
}

impl Connection {
    fn ask(&mut self, request: &str) -> Option<(u8, Vec<u8>)> {
        self.input.write_all(request.as_bytes()).ok()?;
        let mut answer = Vec::new();
        loop {
            let start = answer.len();
            self.output.read_until(b'\n', &mut answer).ok().filter(|&read| read > 0)?;
            if let Some(status) = answer[start..].strip_prefix(self.mark.as_bytes()) {
                let status = String::from_utf8_lossy(status).trim().parse().ok()?;
                answer.truncate(start.saturating_sub(1));
                return Some((status, answer));
            }
        }
    }
}
