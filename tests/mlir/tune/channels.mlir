// RUN: litemill opt %s --split-input-file --tune | FileCheck %s
// Arithmetic with a constant for each channel.

// CHECK-LABEL: @pixels
// CHECK: tensor<40x3xf32>
// CHECK: mill.sub({{%.+}}, %x)
func.func @pixels(%x: tensor<?x40x40x3xf32>) -> tensor<?x40x40x3xf32> {
  %c = mill.const dense<[[[0.8, 1.0, 0.7]]]> : tensor<1x1x3xf32>
  %y = mill.sub(%c, %x)
  return %y
}

// -----

// CHECK-LABEL: @open_width
// CHECK: [[C:%.+]] = mill.const {{.*}} tensor<3xf32>
// CHECK: mill.add(%x, [[C]])
func.func @open_width(%x: tensor<1x?x?x3xf32>) -> tensor<1x?x?x3xf32> {
  %c = mill.const dense<[0.8, 1.0, 0.7]> : tensor<3xf32>
  %y = mill.add(%x, %c)
  return %y
}

// -----

// CHECK-LABEL: @one_channel_that_grows
// CHECK: [[C:%.+]] = mill.const {{.*}} tensor<3xf32>
// CHECK: mill.add(%x, [[C]])
func.func @one_channel_that_grows(%x: tensor<1x64x64x1xf32>) -> tensor<1x64x64x3xf32> {
  %c = mill.const dense<[0.8, 1.0, 0.7]> : tensor<3xf32>
  %y = mill.add(%x, %c)
  return %y
}

// -----

// CHECK-LABEL: @batch_norm
// CHECK: [[Y:%.+]] = mill.conv(%x{{.*}}"relu"
// CHECK-NEXT: return [[Y]]
func.func @batch_norm(%x: tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32> {
  %s = mill.const dense<[0.8, 1.0, 0.7, -0.0, -0.7, -1.0, -0.8, -0.3]> : tensor<8xf32>
  %c = mill.const dense<[0.9, 0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7]> : tensor<8xf32>
  %scaled = mill.mul(%x, %s)
  %y = mill.add(%scaled, %c) {activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @scaled_is_needed
// CHECK-NOT: mill.conv(
func.func @scaled_is_needed(%x: tensor<?x?x?x8xf32>) -> (tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>) {
  %s = mill.const dense<[0.8, 1.0, 0.7, -0.0, -0.7, -1.0, -0.8, -0.3]> : tensor<8xf32>
  %c = mill.const dense<[0.9, 0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7]> : tensor<8xf32>
  %scaled = mill.mul(%x, %s)
  %y = mill.add(%scaled, %c) {activation = "relu"}
  return %y, %scaled
}

// -----

// CHECK-LABEL: @no_image
// CHECK-NOT: mill.conv(
func.func @no_image(%x: tensor<?x?x8xf32>) -> tensor<?x?x8xf32> {
  %s = mill.const dense<[0.8, 1.0, 0.7, -0.0, -0.7, -1.0, -0.8, -0.3]> : tensor<8xf32>
  %c = mill.const dense<[0.9, 0.4, -0.3, -0.8, -1.0, -0.6, 0.0, 0.7]> : tensor<8xf32>
  %scaled = mill.mul(%x, %s)
  %y = mill.add(%scaled, %c) {activation = "relu"}
  return %y
}
