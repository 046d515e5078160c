// RUN: litemill opt %s --split-input-file --fuse --disable-rule scale-into-dense | FileCheck %s
// One rule can be turned off.

// CHECK-LABEL: @only_dense_keeps_its_scale
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul([[DENSE]], {{%.+}})
// CHECK: [[CONV:%.+]] = mill.conv(%y, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[MUL]], [[CONV]]
func.func @only_dense_keeps_its_scale(%x: tensor<?x3xf32>, %y: tensor<1x2x2x1xf32>) -> (tensor<?x2xf32>, tensor<1x2x2x2xf32>) {
  %w = mill.const dense<[[0.9, -1.0, 0.7], [-1.3, 1.2, 0.5]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %c2 = mill.const dense<2.0> : tensor<f32>
  %mul = mill.mul(%dense, %c2)
  %w2 = mill.const dense<[[[[-1.2, -1.2]]]]> : tensor<1x1x1x2xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%y, %w2, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %c4 = mill.const dense<2.0> : tensor<f32>
  %mul2 = mill.mul(%conv, %c4)
  return %mul, %mul2
}
