//! Ends the command tidily when it is interrupted, or when a file that it has mapped is cut short.

use std::io::{Write, stderr};
use std::sync::{Once, mpsc};
use std::time::Duration;
use std::{mem, ptr, thread};

use libc::{SIG_DFL, SIG_IGN, SIGBUS, SIGHUP, SIGINT, SIGTERM, SIGXFSZ, c_int};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, exit};

/// Starts the thread that waits for those signals. Where there can be none, the work is still done.
pub fn watch() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        // SAFETY: neither disposition runs any code.
        unsafe {
            // A limit on file sizes then fails the write, as a full disk does.
            libc::signal(SIGXFSZ, SIG_IGN);
            // Rust's own handler would be called before ours, and let the fault end the process.
            libc::signal(SIGBUS, SIG_DFL);
        }
        let Ok(mut signals) = Signals::new::<_, c_int>([]) else { return };
        let handle = signals.handle();
        if thread::Builder::new().spawn(move || signals.forever().next().map(end)).is_ok() {
            for signal in [SIGINT, SIGTERM, SIGHUP, SIGBUS].into_iter().filter(|&signal| !is_ignored(signal)) {
                let _ = handle.add_signal(signal);
            }
        }
    });
}

/// As `nohup` and a shell's background jobs ask.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the present one.
    unsafe {
        let mut present: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut present) == 0 && present.sa_sigaction == SIG_IGN
    }
}

fn end(signal: c_int) {
    litemill::remove_temporary_files();
    if signal == SIGBUS {
        say("an input file was cut short, or its disk failed, while it was being read");
    } else {
        say("interrupted");
        // Only dying of the signal tells a shell to stop the script that ran the command.
        let _ = emulate_default_handler(signal);
    }
    exit(crate::FAILURE.into())
}

/// Gives up if standard error is a pipe that nobody reads.
fn say(message: &'static str) {
    let (said, heard) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || said.send(writeln!(stderr(), "error: {message}")));
    let _ = heard.recv_timeout(Duration::from_millis(500));
}
