// RUN: litemill opt %s --split-input-file --control --dce | FileCheck %s

// CHECK-LABEL: @never_runs
// CHECK-NEXT: return %x
func.func @never_runs(%x: tensor<3xf32>) -> tensor<3xf32> {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %loop:2 = mill.while(%one, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<3xf32>):
    %more = mill.lt(%i, %zero)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<3xf32>):
    %next = mill.add(%i, %one)
    %y = mill.sin(%h)
    mill.yield %next, %y
  })
  return %loop#1
}

// -----

// CHECK-LABEL: @runs_once
// CHECK-NEXT: [[Y:%.+]] = mill.sin(%x)
// CHECK-NEXT: return [[Y]]
func.func @runs_once(%x: tensor<3xf32>) -> tensor<3xf32> {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %loop:2 = mill.while(%zero, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<3xf32>):
    %more = mill.lt(%i, %one)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<3xf32>):
    %next = mill.add(%i, %one)
    %y = mill.sin(%h)
    mill.yield %next, %y
  })
  return %loop#1
}

// -----

// CHECK-LABEL: @second_counter_and_idle_values
// CHECK: {{%.+}}:2 = mill.while
// CHECK-NOT: mill.and
// CHECK-NOT: mill.cos
// CHECK: return
func.func @second_counter_and_idle_values(%x: tensor<3xf32>) -> tensor<3xf32> {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %n = mill.const dense<4> : tensor<i32>
  %limit = mill.const dense<9> : tensor<i32>
  %loop:5 = mill.while(%zero, %zero, %x, %x, %x) ({
  ^bb0(%i: tensor<i32>, %j: tensor<i32>, %h: tensor<3xf32>, %same: tensor<3xf32>, %unused: tensor<3xf32>):
    %a = mill.lt(%i, %n)
    %b = mill.lt(%j, %limit)
    %more = mill.and(%a, %b)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %j: tensor<i32>, %h: tensor<3xf32>, %same: tensor<3xf32>, %unused: tensor<3xf32>):
    %next = mill.add(%i, %one)
    %other = mill.add(%j, %one)
    %y = mill.mul(%h, %same)
    %z = mill.cos(%unused)
    mill.yield %next, %other, %y, %same, %z
  })
  return %loop#2
}

// -----

// CHECK-LABEL: @only_harmless_work_leaves_a_loop_that_may_not_run
// CHECK: mill.tanh(%x)
// CHECK: mill.while
// CHECK: mill.gather(%x
// CHECK: return
func.func @only_harmless_work_leaves_a_loop_that_may_not_run(%x: tensor<3xf32>, %n: tensor<i32>, %at: tensor<i32>) -> tensor<3xf32> {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %loop:2 = mill.while(%zero, %x) ({
  ^bb0(%i: tensor<i32>, %h: tensor<3xf32>):
    %more = mill.lt(%i, %n)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<3xf32>):
    %next = mill.add(%i, %one)
    %picked = mill.gather(%x, %at) {axis = 0}
    %scale = mill.tanh(%x)
    %scaled = mill.mul(%h, %scale)
    %y = mill.add(%scaled, %picked)
    mill.yield %next, %y
  })
  return %loop#1
}

// -----

// CHECK-LABEL: @last_of_all_outputs
// CHECK-NOT: mill.list
// CHECK: return
func.func @last_of_all_outputs(%x: tensor<3xf32>) -> tensor<3xf32> {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %n = mill.const dense<5> : tensor<i32>
  %last = mill.const dense<4> : tensor<i32>
  %sizes = mill.const dense<[3]> : tensor<1xi32>
  %empty = mill.list_new(%sizes, %n) {dtype = f32}
  %loop:3 = mill.while(%zero, %x, %empty) ({
  ^bb0(%i: tensor<i32>, %h: tensor<3xf32>, %list: !mill.list<5, tensor<3xf32>>):
    %more = mill.lt(%i, %n)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<3xf32>, %list: !mill.list<5, tensor<3xf32>>):
    %next = mill.add(%i, %one)
    %y = mill.sin(%h)
    %longer = mill.list_set(%list, %i, %y)
    mill.yield %next, %y, %longer
  })
  %all = mill.list_stack(%loop#2)
  %y = mill.gather(%all, %last) {axis = 0}
  return %y
}
