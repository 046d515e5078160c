//! Shows that each kind of check can fail.

use litemill_mlir::Source;

use crate::{Outcome, run_file, values};

const MODULE: &str = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %a = mill.neg(%x)
  %b = mill.abs(%a)
  return %b
}";

fn assert_outcome(outcome: Outcome, complaint: &str, case: &str) {
    let said = outcome.err().unwrap_or_default();
    assert!(said.contains(complaint) && said.is_empty() == complaint.is_empty(), "{case}: {said}");
}

pub fn directives() {
    for (lines, complaint) in [
        (
            "// CHECK: [[A:%[0-9]+]]  = mill.neg\n// CHECK-NEXT: abs([[A]])\n// CHECK-SAME: {{f3.}}\n// CHECK-NOT: neg",
            "",
        ),
        ("// CHECK-DAG: abs\n// CHECK-DAG: neg\n// CHECK: return", ""),
        ("// CHECK: abs\n// CHECK: neg", "is not found"),
        ("// CHECK: neg\n// CHECK-NEXT: return", "is not on the next line"),
        ("// CHECK: neg\n// CHECK-SAME: abs", "is not on the same line"),
        ("// CHECK-NOT: abs\n// CHECK: return", "must not occur"),
        ("// CHECK-NOT: abs", "must not occur"),
        ("// CHECK-DAG: neg\n// CHECK-DAG: neg", "is not found"),
        ("// CHECK-COUNT-3: mill.", "is not found"),
        ("// CHECK: return\n// CHECK-LABEL: abs", "is not found"),
        ("// CHECK: [[A:%.]] = mill.neg\n// CHECK: return [[A]]", "is not found"),
        ("// CHECK-NXT: neg", "unknown directive"),
        ("// NO-EVAL: for no reason", "nothing is checked"),
        ("// expected-error {{broken}}", "found none"),
        ("// expected-error@+1 {{expected an operation}}\n?", ""),
        ("// expected-error@+2 {{expected an operation}}\n?", "at its line"),
        ("func.func @f() { \"a.b\"() : () -> () }", "ran on no input"),
        (
            "func.func @f() -> tensor<i8> attributes {test.expected = [dense<1> : tensor<i8>]} {
            %0 = mill.const dense<2> : tensor<i8>
            return %0
          }",
            "result 0 differs",
        ),
    ] {
        assert_outcome(run_file("own", &format!("// RUN: litemill opt %s\n{MODULE}\n{lines}")), complaint, lines);
    }
}

pub fn changed_values() {
    let read = |text: &str| litemill_mlir::parse(Source::new("own", text)).unwrap();
    for (from, to, complaint) in [
        ("abs(%a)", "abs(%x)", ""),
        ("abs(%a)", "neg(%a)", "result 0 has"),
        ("abs(%a)", "sqrt(%a)", "result 0 has"),
        ("abs(%a)", "abs(%a) : tensor<1xf32>", "is in fact"),
    ] {
        let settings = values::Settings::read("", "").unwrap();
        let outcome = values::compare(&read(MODULE), &read(&MODULE.replace(from, to)), &settings);
        assert_outcome(outcome.map(drop), complaint, to);
    }
}
