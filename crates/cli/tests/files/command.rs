//! `litemill opt` as a process: its flags, streams and exit status.

use std::io::Write;
use std::process::{Command, Stdio};

const SUM: &str = "func.func @main() -> tensor<i32> {
  %a = mill.const dense<2> : tensor<i32>
  %b = mill.add(%a, %a)
  return %b
}";

/// The exit status, standard output and standard error.
fn opt(arguments: &[&str], input: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_litemill"));
    command.arg("opt").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

pub fn passes_run_in_order() {
    let (status, out, err) = opt(&["-", "--dce", "-fold", "--dce", "-print-after-all"], SUM);
    assert_eq!(status, 0, "{err}");
    assert!(out.contains("dense<4>"), "{out}");
    let steps: Vec<_> = err.lines().filter_map(|line| line.strip_prefix("// After ")).collect();
    assert_eq!(steps, ["read:", "dce:", "fold:", "dce:"]);
}

pub fn failures_have_their_status() {
    let (status, out, err) = opt(&["-", "--split-input-file"], &format!("{SUM}\n// -----\n ?"));
    assert_eq!((status, &*out), (1, ""));
    assert!(err.contains("<stdin>:7:2"), "{err}");
    assert_eq!(opt(&["-", "--fold=colour=red"], SUM).0, 1);
    assert_eq!(opt(&["missing.mlir"], "").0, 1);
    assert_eq!(opt(&["-", "--no-such-pass"], "").0, 2);
}
