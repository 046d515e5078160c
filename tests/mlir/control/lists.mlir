// RUN: litemill opt %s --split-input-file --lower-lists | FileCheck %s

// CHECK-LABEL: @sizes_known_only_at_the_write
// CHECK-NOT: mill.{{list|pad}}
// CHECK: mill.update_slice
// CHECK-NOT: mill.list
func.func @sizes_known_only_at_the_write(%x: tensor<2x?xf32>) -> tensor<2x?xf32> {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %n = mill.const dense<2> : tensor<i32>
  %any = mill.const dense<-1> : tensor<i32>
  %empty = mill.list_new(%any, %n) {dtype = f32}
  %loop:2 = mill.while(%zero, %empty) ({
  ^bb0(%i: tensor<i32>, %list: !mill.list<2, tensor<?xf32>>):
    %more = mill.lt(%i, %n)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %list: !mill.list<2, tensor<?xf32>>):
    %next = mill.add(%i, %one)
    %row = mill.gather(%x, %i) {axis = 0}
    %twice = mill.concat(%row, %row) {axis = 0}
    %longer = mill.list_set(%list, %i, %twice)
    mill.yield %next, %longer
  })
  %all = mill.list_stack(%loop#1)
  return %all
}

// -----

// CHECK-LABEL: @elements_of_different_lengths
// SIZES: 0 1 4
// CHECK-NOT: mill.list
// CHECK: mill.gather_nd
// CHECK-NOT: mill.list
func.func @elements_of_different_lengths(%x: tensor<?x3xf32>) -> (tensor<?x3xf32>, tensor<?xi32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %shape = mill.shape(%x)
  %n = mill.gather(%shape, %zero) {axis = 0}
  %sizes = mill.const dense<[-1, 3]> : tensor<2xi32>
  %three = mill.const dense<3> : tensor<i32>
  %origin = mill.const dense<[0, 0]> : tensor<2xi32>
  %empty = mill.list_new(%sizes, %n) {dtype = f32}
  %loop:2 = mill.while(%zero, %empty) ({
  ^bb0(%i: tensor<i32>, %list: !mill.list<?, tensor<?x3xf32>>):
    %more = mill.lt(%i, %n)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %list: !mill.list<?, tensor<?x3xf32>>):
    %next = mill.add(%i, %one)
    %size = mill.pack(%i, %three) {axis = 0}
    %rows = mill.dynamic_slice(%x, %origin, %size)
    %longer = mill.list_set(%list, %i, %rows)
    mill.yield %next, %longer
  })
  %joined:2 = mill.list_concat(%loop#1)
  return %joined#0, %joined#1
}

// -----

// CHECK-LABEL: @dropped_elements_come_back_as_zeros
// SIZES: 1 2 5
// CHECK-NOT: mill.list
func.func @dropped_elements_come_back_as_zeros(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %one = mill.const dense<1> : tensor<i32>
  %four = mill.const dense<4> : tensor<i32>
  %list = mill.list_from_tensor(%x)
  %short = mill.list_resize(%list, %one)
  %long = mill.list_resize(%short, %four)
  %y = mill.list_stack(%long)
  return %y
}

// -----

func.func @list_as_output(%x: tensor<?x3xf32>) -> !mill.list<?, tensor<3xf32>> {
  // expected-error {{LiteRT has no lists}}
  %list = mill.list_from_tensor(%x)
  return %list
}
