//! The task that polls one Switch, again and again.

use std::{path::PathBuf, sync::Arc, time::Duration};

use arpscope_api::SwitchSpec;
use arpscope_model::SwitchState;
use arpscope_notation::AddressSet;
use arpscope_snmp::{Credentials, Poll, Reader, Turns, UdpAgent};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep, sleep_until},
};

/// The wait before a first poll, in which the controller can refuse a new Switch, and take up the Site's others.
const FIRST_WAIT: Duration = Duration::from_secs(1);

/// A poll, with the name of its Switch.
pub(super) type Polled = (String, Poll);

/// What all the tasks share.
#[derive(Clone)]
pub(super) struct Polls {
    credentials: PathBuf,
    excluded: Arc<AddressSet>,
    turns: Arc<Turns>,
    results: mpsc::Sender<Polled>,
}

/// A Switch's task, which ends when this is dropped.
pub(super) struct Polling(JoinHandle<()>);

impl Drop for Polling {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Polls {
    pub(super) fn new(credentials: PathBuf, excluded: AddressSet, results: mpsc::Sender<Polled>) -> Self {
        Self { credentials, excluded: Arc::new(excluded), turns: Arc::default(), results }
    }

    pub(super) fn start(&self, name: String, spec: SwitchSpec) -> Polling {
        let polls = self.clone();
        Polling(tokio::spawn(async move {
            let mut reader = Reader::default();
            sleep(FIRST_WAIT).await;
            loop {
                let began = Instant::now();
                let poll = polls.poll(&mut reader, &spec).await;
                let took = began.elapsed();
                drop(polls.results.send((name.clone(), poll)).await);
                // A switch that takes most of its interval to answer gets a rest all the same.
                sleep_until(began + spec.interval().max(took + took.min(spec.interval()) / 2)).await;
            }
        }))
    }

    async fn poll(&self, reader: &mut Reader, spec: &SwitchSpec) -> Poll {
        let Some(target) = spec.target().filter(|target| !self.excluded.contains(*target.ip())) else {
            let message = "its address is excluded, or is not that of one machine, so it was not asked";
            return Poll::failed(SwitchState::Unreachable, message.to_owned());
        };
        let secret = &spec.credentials_secret;
        match Credentials::read(&self.credentials.join(secret)) {
            Ok(credentials) => reader.poll(&mut UdpAgent::new(target, credentials), &self.turns).await,
            Err(error) => {
                Poll::failed(SwitchState::BadCredentials, format!("the Secret {secret} can't be used: {error}"))
            }
        }
    }
}
