use litemill_ir::eval::Interpreter;
use litemill_ir::kernels::Generator;
use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Attrs, Builder, DType, Float, Function, Graph, Op, Role, Shape, Tensor};

use crate::spelling::ELEMENT_TYPES;
use crate::{PrintOptions, Source, parse, print};

const WITH_LOCATIONS: PrintOptions = PrintOptions { locations: true, elide_constants: false };

/// Every construct, as the printer writes it.
const CANONICAL: &str = r#"module {
  mill.variable @"a/b" : tensor<?xf32>
  mill.variable @total {initial = dense<0> : tensor<i32>} : tensor<i32>
  mill.table @words {keys = dense<["a", "b\22\0A"]> : tensor<2x!tf_type.string>, values = dense<[1, 2]> : tensor<2xi64>}
  func.func @main(%x: tensor<?x2xf32>, %n: tensor<i32>) -> (tensor<?x2xf32>, tensor<i32>) attributes {mill.outputs = ["y", "n:0"]} {
    %0 = mill.const dense<[[1.0, -0.5], [1.0e-7, 0x7F800000]]> : tensor<2x2xf32>
    %1 = mill.const dense<0.0> : tensor<2xf32> loc("bias")
    %2 = mill.dense(%x, %0, %1) {activation = "relu"} : tensor<?x2xf32> loc(fused["MatMul:", "layer@serve"])
    %3:2 = mill.while(%2, %n) ({
    ^bb0(%arg2: tensor<?x2xf32>, %arg3: tensor<i32>):
      %4 = mill.lt(%arg3, %n) : tensor<i1>
      mill.yield %4 : tensor<i1>
    }, {
    ^bb0(%arg4: tensor<?x2xf32>, %arg5: tensor<i32>):
      %5 = func.call @step(%arg4) : (tensor<?x2xf32>) -> tensor<?x2xf32>
      mill.assign_var(%arg5) {variable = "total"}
      mill.yield %5, %arg5 : tensor<?x2xf32>, tensor<i32>
    }) : tensor<?x2xf32>, tensor<i32>
    return %3#0, %3#1 : tensor<?x2xf32>, tensor<i32>
  }
  func.func private @step(%arg0: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %0 = mill.leaky_relu(%arg0) {alpha = 0.2 : f32} : tensor<?x2xf32>
    %1 = mill.list_from_tensor(%0) : !mill.list<?, tensor<2xf32>>
    %2 = mill.list_stack(%1) : tensor<?x2xf32>
    return %2 : tensor<?x2xf32>
  }
  func.func private @start() attributes {mill.init = true} {
    %0 = "tf.VarHandleOp"() {dtype = f32, mill.pure, shape = #tf_type.shape<?x3>} : () -> tensor<!tf_type.resource>
    "tf.Use"(%0) {f = @step, kind = #other.kind<"a>", (i1) -> i1>} : (tensor<!tf_type.resource>) -> ()
    return
  }
}
"#;

fn read(text: &str) -> Graph {
    let graph = parse(Source::new("test.mlir", text)).unwrap_or_else(|error| panic!("{error}\n{text}"));
    graph.verify().unwrap();
    graph
}

#[test]
fn canonical_text_prints_as_it_was_read() {
    assert_eq!(print(&read(CANONICAL), WITH_LOCATIONS), CANONICAL);
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    assert_eq!(read("// A comment.\rfunc.func @f() {}").functions().len(), 1);
    for variant in [CANONICAL.replace('\n', "\r\n"), format!("\u{feff}{CANONICAL}"), CANONICAL.trim_end().into()] {
        assert_eq!(print(&read(&variant), WITH_LOCATIONS), CANONICAL);
    }
}

#[test]
fn text_from_other_tools_is_understood() {
    let graph = read(
        r#"#axes = array<i64: 1, -2>
        !image = tensor<*xsi8>
        module attributes {tf.versions = {producer = 1 : i32}} {
          func.func @main(%arg0: !image {tf.name = "x"} loc("in"), %v: tensor<!tf_type.resource<tensor<f32>>>) -> (!image {a})
              attributes {tf.entry_function = {inputs = "x:0,v", outputs = "y"}} {
            %a, %b = "tf.Op"(%arg0) <{axes = #axes}> ({ "tf.Yield"() : () -> () })
                {c = dense<"0x0100FFFF"> : tensor<2xi16>, e = 9.99999974E-5 : f32} : (!image) -> (!image, index) loc(#l2)
            func.return %a : !image  // the end
          }
        }
        #l1 = loc("f.py":3:4 to :9)
        #l2 = loc(fused["Op:", callsite("node"(#l1) at "caller")])"#,
    );
    let expected = r#"module attributes {tf.versions = {producer = 1 : i32}} {
  func.func @main(%arg0: tensor<*xi8> {tf.name = "x"}, %arg1: tensor<!tf_type.resource<tensor<f32>>>) -> (tensor<*xi8> {a = true}) attributes {mill.argument_names = ["in", ""], tf.entry_function = {inputs = "x:0,v", outputs = "y"}} {
    %0:2 = "tf.Op"(%arg0) ({
      "tf.Yield"() : () -> ()
    }) {axes = [1, -2], c = dense<[1, -1]> : tensor<2xi16>, e = 0.0001 : f32} : (tensor<*xi8>) -> (tensor<*xi8>, index) loc(fused["Op:", "node"])
    return %0#0 : tensor<*xi8>
  }
}
"#;
    assert_eq!(print(&graph, WITH_LOCATIONS), expected);
}

#[test]
fn a_module_in_generic_form_runs() {
    let graph = read(
        r#""builtin.module"() ({
          "func.func"() <{function_type = (tensor<i32>) -> tensor<i32>, sym_name = "main"}> ({
          ^bb0(%x: tensor<i32>):
            %y = "mill.binary"(%x, %x) {function = "mul"} : (tensor<i32>, tensor<i32>) -> tensor<i32>
            "func.return"(%y) : (tensor<i32>) -> ()
          }) : () -> ()
        }) : () -> ()"#,
    );
    assert_eq!(Interpreter::new(&graph).call("main", &[Tensor::scalar(7)]).unwrap(), [Tensor::scalar(49)]);
}

#[test]
fn errors_name_the_cause_and_the_place() {
    let deep = format!("\"a.b\"() {{a = {}", "[".repeat(100_000));
    for (line, message, column) in [
        ("%y = mill.neg(%z)", "`%z` is not defined here", 15),
        ("%x = mill.neg(%x)", "`%x` is defined twice", 1),
        ("%y = mill.neg(%x) : tensor<3xf32>", "result 0 is tensor<2xf32>, not tensor<3xf32>", 1),
        ("%y, %z = mill.neg(%x)", "`mill.neg` has 1 results, not 2", 1),
        ("%y = mill.nag(%x)", "there is no operator `mill.nag`", 1),
        ("%y = mill.softmax(%x) {axis = 0}", "`mill.softmax` has no attribute `axis`", 1),
        ("%y = mill.transpose(%x)", "the attribute `permutation` is missing", 1),
        ("%y = tf.Neg %x", "the syntax of `tf.Neg` is unknown", 6),
        ("%y = mill.const dense<[1, 2]> : tensor<3xi8>", "elements of shape [2] don't fit shape [3]", 17),
        ("%y = mill.const dense<256> : tensor<i8>", "`256` is no int8 value", 17),
        ("%y = mill.const dense<0> : tensor<99999x99999xi8>", "splat constants pass the limit of 128 MiB", 17),
        ("%y = mill.const dense<0> : tensor<2xfloat>", "expected a type, found `float>`", 37),
        ("return return", "`func.return` must be the last operation of its region", 1),
        (&deep, "the text nests deeper than the limit of 100", 113),
    ] {
        let text = format!("// -----\nfunc.func @main(%x: tensor<2xf32>) {{\n{line}\n}}");
        let error = parse(Source::new("test.mlir", &text).split()[1]).err().expect(line);
        let [diagnostic] = error.diagnostics() else { panic!("{error}") };
        assert_eq!((&*diagnostic.message, diagnostic.origin.to_string()), (message, format!("test.mlir:3:{column}")));
    }
}

#[test]
fn recursion_is_refused() {
    let error = parse(Source::new("f", "func.func @f() { call @f() : () -> () }")).err().unwrap();
    assert_eq!(error.to_string(), "this function leads to recursion\n  at f:1:1");
}

#[test]
fn damaged_text_is_refused_or_read_but_never_a_panic() {
    let mut random = Generator::new(1);
    let mut refused = 0;
    for _ in 0..1500 {
        let [cut, from] = [(); 2].map(|()| random.below(CANONICAL.len() - 8));
        let patch = if random.below(8) == 0 { "é" } else { &CANONICAL[from..from + random.below(8)] };
        let text = [&CANONICAL[..cut], patch, &CANONICAL[cut + random.below(8)..]].concat();
        match parse(Source::new("test.mlir", &text)) {
            Ok(graph) => drop(read(&print(&graph, WITH_LOCATIONS))),
            Err(error) => refused += usize::from(error.diagnostics()[0].origin.position().is_some()),
        }
    }
    assert!(refused > 1000, "{refused}");
}

fn random_bytes(random: &mut Generator, count: usize) -> Vec<u8> {
    (0..count).map(|_| random.bits() as u8).collect()
}

fn random_tensor(random: &mut Generator, dtype: DType) -> Tensor {
    let shape: Vec<usize> = (0..random.below(4)).map(|_| random.below(8)).collect();
    let count = shape.iter().product();
    match dtype {
        DType::Str => Tensor::from_strings(&shape, (0..count).map(|_| random_bytes(random, 3).into()).collect()),
        DType::Bool => Tensor::from_i64s(dtype, &shape, (0..count).map(|_| random.below(2) as i64)),
        _ => Tensor::from_bytes(dtype, &shape, random_bytes(random, count * dtype.size()).into()),
    }
    .unwrap()
}

fn random_attributes(random: &mut Generator, depth: usize) -> Attrs {
    let name = |random: &mut Generator| String::from_utf8_lossy(&random_bytes(random, 4)).into_owned();
    let entry = |_| {
        let dtype = ELEMENT_TYPES[random.below(ELEMENT_TYPES.len())].0;
        let attr = match random.below(if depth == 0 { 9 } else { 11 }) {
            0 => Attr::Bool(random.below(2) == 0),
            1 => Attr::Int(random.bits() as i64),
            2 => Attr::Float(Float(f64::from_bits(random.bits()))),
            3 => Attr::Float(Float(f32::from_bits(random.bits() as u32).into())),
            4 => Attr::Str(random_bytes(random, 6).into()),
            5 => Attr::Type(dtype),
            6 => Attr::Shape(Box::new((0..random.below(3)).map(|_| random.below(3).checked_sub(1)).collect::<Shape>())),
            7 => Attr::Symbol(name(random).into()),
            8 => Attr::Tensor(Box::new(random_tensor(random, dtype))),
            9 => Attr::List(random_attributes(random, depth - 1).iter().map(|(_, attr)| attr.clone()).collect()),
            _ => Attr::Dict(random_attributes(random, depth - 1)),
        };
        (name(random), attr)
    };
    let entries: std::collections::BTreeMap<_, _> = (0..6).map(entry).collect();
    entries.into_iter().collect()
}

#[test]
fn random_attributes_and_constants_survive_printing_bit_for_bit() {
    let ops = |g: &Graph| g.all_nodes().into_iter().map(|node| g.op(node).clone()).collect::<Vec<Op>>();
    for seed in 0..200 {
        let random = &mut Generator::new(seed);
        let mut graph = Graph::new();
        let body = graph.add_region([]);
        let mut b = Builder::at_end(&mut graph, body);
        let constants = ELEMENT_TYPES.map(|(dtype, _)| b.tensor(random_tensor(random, dtype)));
        let op = Foreign { name: "any.op".into(), attributes: random_attributes(random, 2), has_effect: seed % 2 == 0 };
        b.foreign(op, &constants, &[], []);
        b.finish(&[]);
        let attributes = Attrs::default();
        graph.add_function(Function { name: "f".into(), role: Role::Internal, body, attributes }).unwrap();
        assert_eq!(ops(&read(&print(&graph, PrintOptions::default()))), ops(&graph), "seed {seed}");
    }
}
