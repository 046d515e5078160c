// RUN: litemill opt %s --lower-tf --trained-ranges | FileCheck %s
// RUN: litemill opt %s --lower-tf --trained-ranges --optimise --legalise --quantize-graph | FileCheck %s
// RUN: litemill opt %s --tfl-quantize | FileCheck %s --check-prefix=TFL

// CHECK: mill.quantize
// CHECK: mill.dequantize
// TFL: "tfl.quantize"
// TFL: "tfl.pseudo_qconst"
// TFL: "tfl.fully_connected"{{.*}} -> tensor<1x2x!quant.uniform<i8:f32,
// TFL: "tfl.dequantize"
func.func @trained(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = mill.const dense<[[1.0, 2.0], [3.0, -4.0]]> : tensor<2x2xf32>
  %a = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -16.0 : f32, max = 15.875 : f32, narrow_range = false} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %b = "tf.FakeQuantWithMinMaxArgs"(%w) {min = -127.0 : f32, max = 127.0 : f32, narrow_range = true} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = "tf.MatMul"(%a, %b) : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %z = "tf.FakeQuantWithMinMaxArgs"(%y) {min = -16.0 : f32, max = 15.875 : f32, narrow_range = false} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  return %z : tensor<1x2xf32>
}
