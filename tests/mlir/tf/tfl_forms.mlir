// RUN: litemill opt %s --split-input-file --tfl-optimize | FileCheck %s

// CHECK: "tfl.quantize"{{.*}}qtype = tensor<1x2x!quant.uniform<i8:f32, 5.0{{0*}}e-1:1>>
// CHECK: "tfl.pseudo_qconst"{{.*}}!quant.uniform<i8<-127:127>:f32:0,
// CHECK: "tfl.fully_connected"
// CHECK: "tfl.dequantize"
func.func @quantized(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %q = "tfl.quantize"(%x) <{qtype = tensor<1x2x!quant.uniform<i8:f32, 0.5:1>>}> : (tensor<1x2xf32>) -> tensor<1x2x!quant.uniform<i8:f32, 0.5:1>>
  %w = "tfl.pseudo_qconst"() <{qtype = tensor<2x2x!quant.uniform<i8<-127:127>:f32:0, {0.25, 0.5}>>, value = dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>}> : () -> tensor<2x2x!quant.uniform<i8<-127:127>:f32:0, {0.25, 0.5}>>
  %b = "tfl.pseudo_qconst"() <{qtype = tensor<2x!quant.uniform<i32:f32:0, {0.125, 0.25}>>, value = dense<[8, -4]> : tensor<2xi32>}> : () -> tensor<2x!quant.uniform<i32:f32:0, {0.125, 0.25}>>
  %y = "tfl.fully_connected"(%q, %w, %b) <{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}> : (tensor<1x2x!quant.uniform<i8:f32, 0.5:1>>, tensor<2x2x!quant.uniform<i8<-127:127>:f32:0, {0.25, 0.5}>>, tensor<2x!quant.uniform<i32:f32:0, {0.125, 0.25}>>) -> tensor<1x2x!quant.uniform<i8:f32, 0.125:-3>>
  %real = "tfl.dequantize"(%y) : (tensor<1x2x!quant.uniform<i8:f32, 0.125:-3>>) -> tensor<1x2xf32>
  return %real : tensor<1x2xf32>
}

// -----

// CHECK: "tfl.dequantize"
func.func @four_bits(%x: tensor<3xf32>) -> tensor<3xf32> {
  %w = "tfl.pseudo_qconst"() <{value = dense<[-7, 2, 5]> : tensor<3xi4>}> : () -> tensor<3x!quant.uniform<i4:f32, 0.5>>
  %real = "tfl.dequantize"(%w) : (tensor<3x!quant.uniform<i4:f32, 0.5>>) -> tensor<3xf32>
  %y = tfl.add %x, %real {fused_activation_function = "NONE"} : tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----

// CHECK-COUNT-2: "tfl.pseudo_const"() {tfl.is_variable,
// CHECK: "tfl.unidirectional_sequence_lstm"
func.func @state(%x: tensor<2x1x1xf32>) -> tensor<2x1x1xf32> {
  %w = "tfl.pseudo_const"() <{value = dense<0.5> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %b = "tfl.pseudo_const"() <{value = dense<0.25> : tensor<1xf32>}> : () -> tensor<1xf32>
  %no = "tfl.no_value"() <{value}> : () -> none
  %h = "tfl.pseudo_const"() <{value = dense<0.0> : tensor<1x1xf32>}> {tfl.is_variable} : () -> tensor<1x1xf32>
  %c = "tfl.pseudo_const"() <{value = dense<0.0> : tensor<1x1xf32>}> {tfl.is_variable} : () -> tensor<1x1xf32>
  %y = "tfl.unidirectional_sequence_lstm"(%x, %w, %w, %w, %w, %w, %w, %w, %w, %no, %no, %no, %b, %b, %b, %b, %no, %no, %h, %c, %no, %no, %no, %no) <{cell_clip = 10.0 : f32, fused_activation_function = "TANH", time_major = true}>
      : (tensor<2x1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>, none, none, none, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, none, none, tensor<1x1xf32>, tensor<1x1xf32>, none, none, none, none) -> tensor<2x1x1xf32>
  return %y : tensor<2x1x1xf32>
}

// -----

// CHECK: "tfl.sin"
// CHECK: "tfl.add"{{.*}}"RELU"
// CHECK-NOT: "tf.
func.func @with_tf_operators(tensor<2xf32>) -> tensor<2xf32> {
^bb0(%x: tensor<2xf32>):
  %s = "tf.Sin"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %k = arith.constant dense<[0.5, -0.5]> : tensor<2xf32>
  %a = tfl.add %s, %k {fused_activation_function = "NONE"} : tensor<2xf32>
  %y = "tf.Relu"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// CHECK: "tfl.while"
// CHECK: "tfl.less"
func.func @with_calls(%n: tensor<i32>) -> tensor<i32> {
  %one = arith.constant dense<1> : tensor<i32>
  %0 = "tfl.while"(%one) ({
  ^bb0(%i: tensor<i32>):
    %more = func.call @test(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tfl.yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>):
    %next = tfl.add %i, %i {fused_activation_function = "NONE"} : tensor<i32>
    "tfl.yield"(%next) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}
func.func private @test(%i: tensor<i32>, %n: tensor<i32>) -> tensor<i1> {
  %more = "tfl.less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
  return %more : tensor<i1>
}

// -----

// CHECK: @no_bias(%x: tensor<1x2xf32>)
// CHECK: "tfl.fully_connected"
// CHECK-NOT: "tfl.mul"
func.func @no_bias(%x: tensor<1x2xf32>, %bias: none) -> tensor<1x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %s = arith.constant dense<[0.5, 2.0]> : tensor<2xf32>
  %0 = "tfl.fully_connected"(%x, %w, %bias) : (tensor<1x2xf32>, tensor<2x2xf32>, none) -> tensor<1x2xf32>
  %1 = "tfl.mul"(%0, %s) {fused_activation_function = "NONE"} : (tensor<1x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  return %1 : tensor<1x2xf32>
}
