// RUN: litemill opt %s --split-input-file --tfrt-to-tf | FileCheck %s

// CHECK: "tf.Cast"{{.*}}DstT = f32
func.func @runs(%chain: !tfrt.chain) -> (!tfrt.chain, !tfrt_fallback.tf_tensor)
    attributes {test.expected = [dense<[2.0, 3.0]> : tensor<2xf32>]} {
  %made = tfrt_fallback_async.createop(%chain) key(0) device("/CPU:0") "tf.Cast"() {SrcT = i32, DstT = f32} num_args(1)
  %x = tfrt_fallback_async.const_dense_tensor dense<[2, 3]> : tensor<2xi32>
  %ran, %y = tfrt_fallback_async.executeop.seq(%made) key(0) cost(1) device("/CPU:0") "tf.Cast"(%x) {SrcT = i32, DstT = f32} : 1
  %both = tfrt.merge.chains %made, %ran : !tfrt.chain, !tfrt.chain
  tfrt.return %both, %y : !tfrt.chain, !tfrt_fallback.tf_tensor
}

// -----

func.func @no_kernel(%x: !tfrt_fallback.tf_tensor) {
  // expected-error@+1 {{no `createop` makes the kernel 4}}
  %y = tfrt_fallback_async.executeop key(4) cost(1) device("/CPU:0") "tf.Neg"(%x) : 1
  tfrt.return
}

// -----

func.func @effect_without_a_chain(%chain: !tfrt.chain, %handle: !tfrt_fallback.tf_tensor) {
  %made = tfrt_fallback_async.createop(%chain) key(0) device("/CPU:0") "tf.ReadVariableOp"() {dtype = f32} num_args(1)
  // expected-error@+1 {{needs `executeop.seq`}}
  %y = tfrt_fallback_async.executeop key(0) cost(1) device("/CPU:0") "tf.ReadVariableOp"(%handle) {dtype = f32} : 1
  tfrt.return
}

// -----

func.func @a_chain_for_an_allocator(%chain: !tfrt.chain, %x: !tfrt_fallback.tf_tensor) {
  // expected-error@+1 {{the `tf_allocator` of `.allocator`}}
  %y = tfrt_fallback_async.executeop.allocator(%chain) key(0) cost(1) device("/CPU:0") "tf.Neg"(%x) : 1
  tfrt.return
}
