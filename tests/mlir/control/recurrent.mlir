// RUN: litemill opt %s --split-input-file --lstm --project | FileCheck %s

// CHECK-LABEL: @lstm
// SIZES: 0 1 5
// CHECK-NOT: mill.while
// CHECK: mill.lstm(%x, %h0, %c0,
// CHECK-NOT: mill.while
func.func @lstm(%x: tensor<?x2x1xf32>, %h0: tensor<2x1xf32>, %c0: tensor<2x1xf32>) -> (tensor<2x1xf32>, tensor<2x1xf32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %shape = mill.shape(%x)
  %n = mill.gather(%shape, %zero) {axis = 0}
  %w = mill.const dense<[[0.5, -1.0], [0.3, 0.8], [-0.7, 0.2], [1.1, 0.4]]> : tensor<4x2xf32>
  %b = mill.const dense<[0.1, 1.0, -0.2, 0.3]> : tensor<4xf32>
  %parts = mill.const dense<1> : tensor<4xi32>
  %loop:3 = mill.while(%zero, %h0, %c0) ({
  ^bb0(%i: tensor<i32>, %h: tensor<2x1xf32>, %c: tensor<2x1xf32>):
    %more = mill.lt(%i, %n)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<2x1xf32>, %c: tensor<2x1xf32>):
    %next = mill.add(%i, %one)
    %row = mill.gather(%x, %i) {axis = 0}
    %both = mill.concat(%row, %h) {axis = 1}
    %sums = mill.dense(%both, %w, %b)
    %gate:4 = mill.split(%sums, %parts) {axis = 1, count = 4}
    %input = mill.sigmoid(%gate#0)
    %candidate = mill.tanh(%gate#1)
    %forget = mill.sigmoid(%gate#2)
    %output = mill.sigmoid(%gate#3)
    %kept = mill.mul(%forget, %c)
    %added = mill.mul(%candidate, %input)
    %cell = mill.add(%added, %kept)
    %squashed = mill.tanh(%cell)
    %hidden = mill.mul(%squashed, %output)
    mill.yield %next, %hidden, %cell
  })
  return %loop#1, %loop#2
}

// -----

// CHECK-LABEL: @another_cell_stays_a_loop
// SIZES: 0 1 5
// CHECK: [[ALL:%.+]] = mill.dense(%x,
// CHECK: mill.while
// CHECK: mill.gather([[ALL]],
func.func @another_cell_stays_a_loop(%x: tensor<?x2x1xf32>, %h0: tensor<2x1xf32>, %c0: tensor<2x1xf32>) -> (tensor<2x1xf32>, tensor<2x1xf32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %shape = mill.shape(%x)
  %n = mill.gather(%shape, %zero) {axis = 0}
  %w = mill.const dense<[[0.5, -1.0], [0.3, 0.8], [-0.7, 0.2], [1.1, 0.4]]> : tensor<4x2xf32>
  %b = mill.const dense<[0.1, 1.0, -0.2, 0.3]> : tensor<4xf32>
  %parts = mill.const dense<1> : tensor<4xi32>
  %loop:3 = mill.while(%zero, %h0, %c0) ({
  ^bb0(%i: tensor<i32>, %h: tensor<2x1xf32>, %c: tensor<2x1xf32>):
    %more = mill.lt(%i, %n)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<2x1xf32>, %c: tensor<2x1xf32>):
    %next = mill.add(%i, %one)
    %row = mill.gather(%x, %i) {axis = 0}
    %both = mill.concat(%row, %h) {axis = 1}
    %sums = mill.dense(%both, %w, %b)
    %gate:4 = mill.split(%sums, %parts) {axis = 1, count = 4}
    %input = mill.sigmoid(%gate#0)
    %candidate = mill.tanh(%gate#1)
    %forget = mill.sigmoid(%gate#2)
    %output = mill.sigmoid(%gate#3)
    %kept = mill.mul(%forget, %c)
    %added = mill.mul(%candidate, %input)
    %cell = mill.add(%added, %kept)
    %squashed = mill.sin(%cell)
    %hidden = mill.mul(%squashed, %output)
    mill.yield %next, %hidden, %cell
  })
  return %loop#1, %loop#2
}
