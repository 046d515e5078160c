// RUN: litemill opt %s --split-input-file --cse | FileCheck %s

// CHECK-LABEL: @constants_by_value_and_operands_in_any_order
// CHECK-NEXT: mill.const
// CHECK-NEXT: [[Y:%.+]] = mill.mul
// CHECK-NEXT: return [[Y]], [[Y]]
func.func @constants_by_value_and_operands_in_any_order(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %two = mill.const dense<2.0> : tensor<f32>
  %again = mill.const dense<2.0> : tensor<f32>
  %a = mill.mul(%x, %two)
  %b = mill.mul(%again, %x)
  return %a, %b
}

// -----

// CHECK-LABEL: @differences_and_zeros_have_a_sign
// CHECK-COUNT-2: mill.const
// CHECK-COUNT-2: mill.sub
func.func @differences_and_zeros_have_a_sign(%x: tensor<3xf32>, %y: tensor<3xf32>)
    -> (tensor<3xf32>, tensor<3xf32>, tensor<f32>, tensor<f32>) {
  %zero = mill.const dense<0.0> : tensor<f32>
  %minus_zero = mill.const dense<-0.0> : tensor<f32>
  %a = mill.sub(%x, %y)
  %b = mill.sub(%y, %x)
  return %a, %b, %zero, %minus_zero
}

// -----

mill.variable @total {initial = dense<0.0> : tensor<f32>} : tensor<f32>

// CHECK-LABEL: @effects_stay
// CHECK-COUNT-2: mill.read_var
func.func @effects_stay(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %before = mill.read_var() {variable = @total}
  mill.assign_var(%x) {variable = @total}
  %after = mill.read_var() {variable = @total}
  return %before, %after
}

// -----

// CHECK-LABEL: @a_region_sees_out_but_nothing_sees_in
// CHECK-NEXT: [[OUTER:%.+]] = mill.tanh(%x)
// CHECK-NEXT: mill.if
// CHECK-NEXT: mill.sin([[OUTER]])
// CHECK-COUNT-2: mill.sin([[OUTER]])
func.func @a_region_sees_out_but_nothing_sees_in(%c: tensor<i1>, %x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %outer = mill.tanh(%x)
  %y = mill.if(%c) ({
    %inner = mill.tanh(%x)
    %a = mill.sin(%inner)
    mill.yield %a
  }, {
    %b = mill.sin(%outer)
    mill.yield %b
  })
  %z = mill.sin(%outer)
  return %y, %z
}
