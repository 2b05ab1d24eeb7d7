//! The clock that limits how long a request's headers may take.
//!
//! hyper starts it as soon as it waits for a request, which would end idle connections. Nomad keeps those, and some
//! of its clients fail rather than dial again. So after a connection's first request, it starts with the next byte.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use hyper::rt::{Sleep, Timer};
use tokio::sync::Notify;
use tokio_util::io::InspectReader;
use yurta_rpc::Transport;

pub(crate) struct Patience {
    heard: Arc<Notify>,
    has_waited: AtomicBool,
}

impl Patience {
    /// The clock of a connection, and the connection to read from.
    pub(crate) fn with(transport: impl Transport) -> (Self, impl Transport) {
        let heard = Arc::new(Notify::new());
        let clock = Self { heard: Arc::clone(&heard), has_waited: AtomicBool::new(false) };
        (clock, InspectReader::new(transport, move |_: &[u8]| heard.notify_waiters()))
    }
}

impl Timer for Patience {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Sleep>> {
        let may_idle = self.has_waited.swap(true, Ordering::Relaxed);
        let next_byte = may_idle.then(|| Arc::clone(&self.heard).notified_owned());
        Box::pin(Wait(Box::pin(async move {
            if let Some(next_byte) = next_byte {
                next_byte.await;
            }
            tokio::time::sleep(duration).await;
        })))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn Sleep>> {
        self.sleep(deadline.saturating_duration_since(self.now()))
    }

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}

struct Wait<F>(Pin<Box<F>>);

impl<F: Future<Output = ()>> Future for Wait<F> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(context)
    }
}

impl<F: Future<Output = ()> + Send + Sync> Sleep for Wait<F> {}
