//! Shows progress on a terminal, once the work has taken a second.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{DecimalBytes, ProgressBar, ProgressDrawTarget};
use litemill::Event;

const QUIET_TIME: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Prints how long a step took, if `event` ends one.
pub fn print_time(event: Event) {
    if let Event::Finished { step, took, .. } = event {
        let _ = writeln!(stderr(), "{:9.2} ms  {step}", took.as_secs_f64() * 1e3);
    }
}

/// A spinner that is cleared when this is dropped.
pub struct Progress {
    spinner: ProgressBar,
    /// The thread that draws, and the channel whose closing stops it.
    drawing: Option<(JoinHandle<()>, Sender<()>)>,
}

impl Progress {
    pub fn start() -> Self {
        let spinner = ProgressBar::new_spinner();
        spinner.set_draw_target(ProgressDrawTarget::hidden());
        let drawing = stderr().is_terminal().then(|| {
            let ((stop, stopped), spinner) = (mpsc::channel(), spinner.clone());
            let draw = move || {
                let goes_on_after = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
                if goes_on_after(QUIET_TIME) {
                    spinner.set_draw_target(ProgressDrawTarget::stderr());
                    while goes_on_after(TICK) {
                        spinner.tick();
                    }
                    spinner.finish_and_clear();
                }
            };
            (thread::spawn(draw), stop)
        });
        Self { spinner, drawing }
    }

    pub fn show(&self, event: Event) {
        match event {
            _ if self.drawing.is_none() => {}
            Event::Started(step) => self.spinner.set_message(step.to_owned()),
            Event::Written { done, total } => {
                self.spinner.set_message(format!("write: {} of {}", DecimalBytes(done), DecimalBytes(total)));
            }
            Event::Calibrated { done, total } => {
                self.spinner.set_message(format!("quantize: sample {done} of {total}"))
            }
            Event::Finished { .. } => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((thread, stop)) = self.drawing.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
