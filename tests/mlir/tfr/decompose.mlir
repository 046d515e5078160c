// RUN: litemill opt %s --split-input-file --tfr-decompose | FileCheck %s

// CHECK-LABEL: @mish
// CHECK: "tf.Softplus"
// CHECK-NEXT: "tf.Tanh"
// CHECK-NEXT: "tf.Mul"
// CHECK-NOT: tfr
func.func @mish() -> tensor<2xf32> attributes {test.expected = [dense<[0.0, 0.8650984]> : tensor<2xf32>]} {
  %x = mill.const dense<[0.0, 1.0]> : tensor<2xf32>
  %y = "tf.Addons>Mish"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

tfr.func @tf__addons_mish(%x: !tfr.tensor) -> !tfr.tensor {
  %soft = tfr.call @tf__softplus(%x) : (!tfr.tensor) -> !tfr.tensor
  %gate = tfr.call @tf__tanh(%soft) : (!tfr.tensor) -> !tfr.tensor
  %y = tfr.call @tf__mul(%x, %gate) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

// -----

// CHECK-LABEL: @attributes_steer_loops_and_branches
// CHECK: "tf.MatMul"{{.*}}T = f32{{.*}}transpose_a = true, transpose_b = false
// CHECK-NOT: scf
func.func @attributes_steer_loops_and_branches() -> (tensor<*xf32>, tensor<*xf32>)
    attributes {test.expected = [dense<[[3.0, 6.0]]> : tensor<1x2xf32>, dense<[[2.0, 4.0], [4.0, 8.0]]> : tensor<2x2xf32>]} {
  %x = mill.const dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %sum = "tf.Total"(%x, %x, %x) : (tensor<1x2xf32>, tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<*xf32>
  %outer = "tf.Total"(%x, %x) {finish = "outer"} : (tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<*xf32>
  return %sum, %outer : tensor<*xf32>, tensor<*xf32>
}

tfr.func @tf__total(%terms: !tfr.tensor_list, %finish: !tfr.attr {tfr.name = "finish", tfr.default = ""}) -> !tfr.tensor {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = tfr.get_length %terms -> index
  %first = tfr.get_element %terms[%zero] : (!tfr.tensor_list, index) -> !tfr.tensor
  %sum = scf.for %i = %one to %count step %one iter_args(%so_far = %first) -> !tfr.tensor {
    %term = tfr.get_element %terms[%i] : (!tfr.tensor_list, index) -> !tfr.tensor
    %more = tfr.call @tf__add_v2(%so_far, %term) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
    scf.yield %more : !tfr.tensor
  }
  %outer = tfr.constant "outer" -> !tfr.attr
  %is_outer = tfr.equal %finish, %outer -> i1
  %y = scf.if %is_outer -> !tfr.tensor {
    %yes = arith.constant true
    %product = tfr.call @tf__mat_mul(%sum, %first, %yes) : (!tfr.tensor, !tfr.tensor, i1) -> !tfr.tensor
    scf.yield %product : !tfr.tensor
  } else {
    scf.yield %sum : !tfr.tensor
  }
  tfr.return %y : !tfr.tensor
}

tfr.func @tf__mat_mul_(!tfr.tensor<T>, !tfr.tensor<T>, i1 {tfr.name = "transpose_a", tfr.default = false},
                       i1 {tfr.name = "transpose_b", tfr.default = false}) -> !tfr.tensor<T> attributes {T}

// -----

// CHECK-LABEL: @quantized_operands
// CHECK-SAME: tensor<4xi8>
// CHECK-DAG: dense<-2> : tensor<i32>
// CHECK-DAG: dense<3> : tensor<i32>
// CHECK-DAG: dense<27> : tensor<i32>
// CHECK: "tf.ClipByValue"
func.func @quantized_operands(%x: tensor<4x!quant.uniform<i8:f32, 0.5:-2>>) -> tensor<4xi32> {
  %y = "tf.Relu6At"(%x) {scale = 0.25 : f32} : (tensor<4x!quant.uniform<i8:f32, 0.5:-2>>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

tfr.func @tf__relu6_at(%x: !tfr.tensor, %scale: f32 {tfr.name = "scale"}) -> !tfr.tensor {
  %raw = tfr.quant_raw_data(%x) : (!tfr.tensor) -> !tfr.tensor
  %step, %zero = tfr.quant_qparam(%x) : (!tfr.tensor) -> (!tfr.tensor, !tfr.tensor)
  %wide = tfr.call @tf__cast(%raw) {DstT = i32} : (!tfr.tensor) -> !tfr.tensor
  %centred = tfr.call @tf__sub(%wide, %zero) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  %unit = arith.constant 1.0 : f32
  %weight = tfr.constant_tensor(%unit) : (f32) -> !tfr.tensor
  %steps = tfr.build_list(%step, %weight) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor_list
  %factor = tfr.quant_scale_factor(%scale, %steps) : (f32, !tfr.tensor_list) -> !tfr.tensor
  %point = arith.constant 3 : i64
  %moved = tfr.quant_rescale(%centred, %factor, %point) : (!tfr.tensor, !tfr.tensor, i64) -> !tfr.tensor
  %relu6 = tfr.constant "RELU6" -> !tfr.attr
  %low, %high = tfr.quant_act_range(%relu6, %scale, %point) : (!tfr.attr, f32, i64) -> (!tfr.tensor, !tfr.tensor)
  %y = tfr.call @tf__clip_by_value(%moved, %low, %high) : (!tfr.tensor, !tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

// -----

tfr.func @tf__f(%x: !tfr.tensor) -> !tfr.tensor {
  // expected-error@+1 {{`@tf__tahn` is neither defined here nor one of TensorFlow's operators}}
  %y = tfr.call @tf__tahn(%x) : (!tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

// -----

tfr.func @tf__f(%x: !tfr.tensor) -> !tfr.tensor {
  // expected-error@+1 {{its operands must be (list), not (tensor)}}
  %n = tfr.get_length %x -> index
  tfr.return %x : !tfr.tensor
}

// -----

// expected-error@+1 {{an attribute argument needs a `tfr.name`}}
tfr.func @tf__f(%x: !tfr.tensor, %rate: f32) -> !tfr.tensor {
  tfr.return %x : !tfr.tensor
}

// -----

func.func @endless(%x: tensor<f32>) -> tensor<f32> {
  %y = "tf.Again"(%x) : (tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}

tfr.func @tf__again(%x: !tfr.tensor) -> !tfr.tensor {
  // expected-error@+1 {{one may be calling itself}}
  %y = tfr.call @tf__again(%x) : (!tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

// -----

// TensorFlow's generator calls `Const`, and passes numbers for tensors.
// CHECK: "tf.Concat"
tfr.func @tf__append(%x: !tfr.tensor) -> (!tfr.tensor) {
  %two = arith.constant 2 : i64 loc("ops.py":3:4)
  %value = "tfr.build_list"(%two) : (i64) -> !tfr.attr
  %type = tfr.constant f32 -> !tfr.attr
  %Const = tfr.call @tf__const(%value, %type) : (!tfr.attr, !tfr.attr) -> (!tfr.tensor)
  %axis = arith.constant 0 : i64
  %list = "tfr.build_list"(%x, %Const) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor_list
  %Concat = tfr.call @tf__concat(%axis, %list) : (i64, !tfr.tensor_list) -> (!tfr.tensor)
  tfr.return %Concat : !tfr.tensor loc(unknown)
}
tfr.func @tf__const_(!tfr.attr{tfr.name="value"},!tfr.attr{tfr.name="dtype"}) -> (!tfr.tensor<dtype>) attributes {dtype,value}
tfr.func @tf__concat_(!tfr.tensor<i32_>,!tfr.tensor_list<N,T>) -> (!tfr.tensor<T>) attributes {N,T,i32_}
func.func @generated() -> tensor<2xf32> attributes {test.expected = [dense<[1.0, 2.0]> : tensor<2xf32>]} {
  %x = arith.constant dense<1.0> : tensor<1xf32>
  %y = "tf.Append"(%x) : (tensor<1xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
