// RUN: litemill opt %s --lower-tf --optimise | FileCheck %s --check-prefix=FUSED
// RUN: litemill opt %s --compile | FileCheck %s --check-prefixes=FUSED,LEGAL
// RUN: litemill opt %s --lower-tf --legalise | FileCheck %s --check-prefix=LEGAL
// RUN: litemill opt %s --lower-tf --export-stablehlo | FileCheck %s --check-prefix=HLO
// RUN: litemill opt %s --tf-stablehlo | FileCheck %s --check-prefix=HLO
// RUN: litemill opt %s --xla-legalize-tf | FileCheck %s --check-prefix=HLO
// RUN: litemill opt %s --lower-tf --serialise-xla | FileCheck %s --check-prefix=MODULE
// RUN: litemill opt %s --lower-tf --serialise-xla --deserialise-xla --lower-tf | FileCheck %s --check-prefix=BACK

// FUSED: mill.dense({{.*}}activation = "relu"
// LEGAL-NOT: mill.erf
// HLO: stablehlo.dot_general
// MODULE: tf.XlaCallModule
// BACK-NOT: tf.XlaCallModule
// BACK: return
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = mill.const dense<[[1.0, 2.0], [3.0, -4.0]]> : tensor<2x2xf32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %1 = "tf.Relu"(%0) : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %2 = "tf.Erf"(%1) : (tensor<1x2xf32>) -> tensor<1x2xf32>
  return %2 : tensor<1x2xf32>
}
