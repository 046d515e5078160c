// RUN: litemill opt %s --split-input-file --tune --dce | FileCheck %s
// Loops that fill a large tensor row by row.

// CHECK-LABEL: @scan
// CHECK: mill.while
// CHECK: mill.while
// CHECK: mill.update_slice{{.*}}tensor<4x512xf32>
// CHECK: mill.update_slice{{.*}}tensor<20x512xf32>
func.func @scan(%x: tensor<20x512xf32>, %start: tensor<512xf32>) -> (tensor<512xf32>, tensor<20x512xf32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %trips = mill.const dense<20> : tensor<i32>
  %loop:3 = mill.while(%zero, %start, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<20x512xf32>):
    %more = mill.lt(%i, %trips)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<20x512xf32>):
    %given = mill.gather(%x, %i) {axis = 0}
    %sum = mill.add(%given, %h)
    %h_next = mill.tanh(%sum)
    %row = mill.expand_dims(%h_next) {axes = [0]}
    %begin = mill.pack(%i, %zero) {axis = 0}
    %all_next = mill.update_slice(%all, %row, %begin)
    %next = mill.add(%i, %one)
    mill.yield %next, %h_next, %all_next
  })
  return %loop#1, %loop#2
}

// -----

// CHECK-LABEL: @counter_is_used
// CHECK: mill.while
// CHECK: mill.while
func.func @counter_is_used(%x: tensor<16x512xf32>, %start: tensor<512xf32>) -> (tensor<512xf32>, tensor<16x512xf32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %trips = mill.const dense<16> : tensor<i32>
  %loop:3 = mill.while(%zero, %start, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<16x512xf32>):
    %more = mill.lt(%i, %trips)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<16x512xf32>):
    %given = mill.gather(%x, %i) {axis = 0}
    %sum = mill.add(%given, %h)
    %time = mill.cast(%i) {to = f32}
    %h_next = mill.sub(%sum, %time)
    %row = mill.expand_dims(%h_next) {axes = [0]}
    %begin = mill.pack(%i, %zero) {axis = 0}
    %all_next = mill.update_slice(%all, %row, %begin)
    %next = mill.add(%i, %one)
    mill.yield %next, %h_next, %all_next
  })
  return %loop#1, %loop#2
}

// -----

// CHECK-LABEL: @prime_length
// CHECK: mill.while
// CHECK-NOT: mill.while
func.func @prime_length(%x: tensor<19x512xf32>, %start: tensor<512xf32>) -> (tensor<512xf32>, tensor<19x512xf32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %trips = mill.const dense<19> : tensor<i32>
  %loop:3 = mill.while(%zero, %start, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<19x512xf32>):
    %more = mill.lt(%i, %trips)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<19x512xf32>):
    %given = mill.gather(%x, %i) {axis = 0}
    %sum = mill.add(%given, %h)
    %h_next = mill.tanh(%sum)
    %row = mill.expand_dims(%h_next) {axes = [0]}
    %begin = mill.pack(%i, %zero) {axis = 0}
    %all_next = mill.update_slice(%all, %row, %begin)
    %next = mill.add(%i, %one)
    mill.yield %next, %h_next, %all_next
  })
  return %loop#1, %loop#2
}

// -----

// CHECK-LABEL: @small
// CHECK: mill.while
// CHECK-NOT: mill.while
func.func @small(%x: tensor<20x8xf32>, %start: tensor<8xf32>) -> (tensor<8xf32>, tensor<20x8xf32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %trips = mill.const dense<20> : tensor<i32>
  %loop:3 = mill.while(%zero, %start, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<8xf32>, %all: tensor<20x8xf32>):
    %more = mill.lt(%i, %trips)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<8xf32>, %all: tensor<20x8xf32>):
    %given = mill.gather(%x, %i) {axis = 0}
    %sum = mill.add(%given, %h)
    %h_next = mill.tanh(%sum)
    %row = mill.expand_dims(%h_next) {axes = [0]}
    %begin = mill.pack(%i, %zero) {axis = 0}
    %all_next = mill.update_slice(%all, %row, %begin)
    %next = mill.add(%i, %one)
    mill.yield %next, %h_next, %all_next
  })
  return %loop#1, %loop#2
}

// -----

// CHECK-LABEL: @reads_what_it_wrote
// CHECK: mill.while
// CHECK-NOT: mill.while
func.func @reads_what_it_wrote(%x: tensor<20x512xf32>, %start: tensor<512xf32>) -> (tensor<512xf32>, tensor<20x512xf32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %trips = mill.const dense<20> : tensor<i32>
  %loop:3 = mill.while(%zero, %start, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<20x512xf32>):
    %more = mill.lt(%i, %trips)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<20x512xf32>):
    %given = mill.gather(%x, %i) {axis = 0}
    %sum = mill.add(%given, %h)
    %top = mill.gather(%all, %zero) {axis = 0}
    %h_next = mill.sub(%sum, %top)
    %row = mill.expand_dims(%h_next) {axes = [0]}
    %begin = mill.pack(%i, %zero) {axis = 0}
    %all_next = mill.update_slice(%all, %row, %begin)
    %next = mill.add(%i, %one)
    mill.yield %next, %h_next, %all_next
  })
  return %loop#1, %loop#2
}

// -----

// CHECK-LABEL: @writes_one_row
// CHECK: mill.while
// CHECK-NOT: mill.while
func.func @writes_one_row(%x: tensor<20x512xf32>, %start: tensor<512xf32>) -> (tensor<512xf32>, tensor<20x512xf32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %trips = mill.const dense<20> : tensor<i32>
  %loop:3 = mill.while(%zero, %start, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<20x512xf32>):
    %more = mill.lt(%i, %trips)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<512xf32>, %all: tensor<20x512xf32>):
    %given = mill.gather(%x, %i) {axis = 0}
    %sum = mill.add(%given, %h)
    %h_next = mill.tanh(%sum)
    %row = mill.expand_dims(%h_next) {axes = [0]}
    %begin = mill.pack(%one, %zero) {axis = 0}
    %all_next = mill.update_slice(%all, %row, %begin)
    %next = mill.add(%i, %one)
    mill.yield %next, %h_next, %all_next
  })
  return %loop#1, %loop#2
}
