// RUN: litemill opt %s --split-input-file --tune | FileCheck %s
// Depthwise convolutions that XNNPACK has no kernel for.

// CHECK-LABEL: @seven_by_seven
// CHECK: mill.conv(%x,{{.*}}dilations = [2, 2]
// CHECK: mill.conv(%x,{{.*}}dilations = [2, 2]
// CHECK: mill.conv(%x,{{.*}}dilations = [1, 2]
// CHECK-NOT: mill.conv(
// CHECK: mill.add({{.*}}"relu"
func.func @seven_by_seven(%x: tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<392> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[7, 7, 1, 8]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @long_line
// CHECK: mill.conv(%x,{{.*}}dilations = [6]
// CHECK: mill.conv(%x,{{.*}}dilations = [6]
// CHECK-NOT: mill.conv(
func.func @long_line(%x: tensor<1x?x8xf32>) -> tensor<1x?x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<248> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[31, 1, 8]> : tensor<3xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1], dilations = [3], padding = "same"}
  return %y
}

// -----

// CHECK-LABEL: @even_window
// CHECK: mill.pad(%x
// CHECK: mill.conv({{.*}}"valid"
// CHECK: mill.conv({{.*}}"valid"
// CHECK-NOT: mill.conv(
func.func @even_window(%x: tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<288> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[6, 6, 1, 8]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 2], padding = "same"}
  return %y
}

// -----

// CHECK-LABEL: @strided
// CHECK: mill.pad(%x
// CHECK: mill.conv({{.*}}"valid"
// CHECK: mill.conv({{.*}}"valid"
// CHECK: mill.conv({{.*}}"valid"
// CHECK-NOT: mill.conv(
func.func @strided(%x: tensor<1x47x48x8xf32>) -> tensor<1x24x24x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<392> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[7, 7, 1, 8]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "same"}
  return %y
}

// -----

// CHECK-LABEL: @causal
// CHECK: mill.conv({{.*}}"valid"
// CHECK: mill.conv({{.*}}"valid"
// CHECK-NOT: mill.conv(
func.func @causal(%x: tensor<1x?x8xf32>) -> tensor<1x?x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<248> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[31, 1, 8]> : tensor<3xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1], dilations = [1], padding = [[30, 0]]}
  return %y
}

// -----

// Its padding is known only at run time.
// CHECK-LABEL: @strided_with_open_sizes
// CHECK: mill.conv(%x
// CHECK-NOT: mill.conv(
func.func @strided_with_open_sizes(%x: tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<392> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[7, 7, 1, 8]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "same"}
  return %y
}

// -----

// CHECK-LABEL: @five_by_five
// CHECK: mill.conv(%x
// CHECK-NOT: mill.conv(
func.func @five_by_five(%x: tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<200> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[5, 5, 1, 8]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  return %y
}

// -----

// CHECK-LABEL: @small_image
// CHECK: mill.conv(%x
// CHECK-NOT: mill.conv(
func.func @small_image(%x: tensor<1x4x4x8xf32>) -> tensor<1x4x4x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<392> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[7, 7, 1, 8]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  return %y
}

// -----

// CHECK-LABEL: @not_depthwise
// CHECK: mill.conv(%x
// CHECK-NOT: mill.conv(
func.func @not_depthwise(%x: tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<784> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[7, 7, 2, 8]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0]> : tensor<8xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  return %y
}

// -----

// CHECK-LABEL: @multiplier
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.concat
// CHECK: mill.transpose
func.func @multiplier(%x: tensor<?x16x16x8xf32>) -> tensor<?x16x16x24xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<216> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[3, 3, 1, 24]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0, 0.8, 0.3, -0.4, -0.9, -0.9, -0.5, 0.2, 0.8, 1.0, 0.7, 0.1, -0.6, -1.0, -0.9, -0.4, 0.3]> : tensor<24xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @multiplier_with_open_sizes
// CHECK: mill.conv(%x
// CHECK-NOT: mill.conv(
func.func @multiplier_with_open_sizes(%x: tensor<?x?x?x8xf32>) -> tensor<?x?x?x16xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<144> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[3, 3, 1, 16]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7, 1.0, 0.8, 0.3, -0.4, -0.9, -0.9, -0.5, 0.2, 0.8]> : tensor<16xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  return %y
}
