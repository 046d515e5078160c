// RUN: litemill opt %s --split-input-file

func.func private @double(%x: tensor<i32>) -> tensor<i32> {
  %y = mill.add(%x, %x)
  return %y
}

// Doubles 3 on the even trips of five; the branch captures a value from outside the loop.
func.func @loop_with_branch() -> tensor<i32> attributes {test.expected = [dense<24> : tensor<i32>]} {
  %zero = mill.const dense<0> : tensor<i32>
  %one = mill.const dense<1> : tensor<i32>
  %start = mill.const dense<3> : tensor<i32>
  %limit = mill.const dense<5> : tensor<i32>
  %done:2 = mill.while(%zero, %start) ({
  ^bb0(%i: tensor<i32>, %x: tensor<i32>):
    %more = mill.lt(%i, %limit)
    mill.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %x: tensor<i32>):
    %bit = mill.and(%i, %one)
    %even = mill.eq(%bit, %zero)
    %y = mill.if(%even) ({
      %doubled = func.call @double(%x)
      mill.yield %doubled
    }, {
      %same = mill.composite(%x) ({
      ^bb0(%inner: tensor<i32>):
        %kept = mill.mul(%inner, %one)
        mill.yield %kept
      }) {name = "keep"}
      mill.yield %same
    })
    %next = mill.add(%i, %one)
    mill.yield %next, %y
  })
  return %done#1
}

// -----

// A list is a value: setting an element leaves the earlier list as it was.
func.func @lists() -> (tensor<3x2xf32>, tensor<2xf32>, tensor<i32>) attributes {test.expected = [
  dense<[[0.0, 0.0], [3.0, 4.0], [0.0, 0.0]]> : tensor<3x2xf32>, dense<0.0> : tensor<2xf32>, dense<2> : tensor<i32>
]} {
  %one = mill.const dense<1> : tensor<i32>
  %two = mill.const dense<2> : tensor<i32>
  %three = mill.const dense<3> : tensor<i32>
  %shape = mill.const dense<2> : tensor<1xi32>
  %rows = mill.const dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %source = mill.list_from_tensor(%rows)
  %row = mill.list_get(%source, %one)
  %empty = mill.list_new(%shape, %two) {dtype = f32}
  %set = mill.list_set(%empty, %one, %row)
  %longer = mill.list_resize(%set, %three)
  %stacked = mill.list_stack(%longer)
  %unset = mill.list_get(%empty, %one)
  %length = mill.list_len(%set)
  return %stacked, %unset, %length
}

// -----

mill.variable @total {initial = dense<1> : tensor<i64>} : tensor<i64>
mill.table @ids {keys = dense<["a", "b"]> : tensor<2x!tf_type.string>, values = dense<[10, 20]> : tensor<2xi64>}

func.func private @start() attributes {mill.init} {
  %old = mill.read_var() {variable = @total}
  %new = mill.neg(%old)
  mill.assign_var(%new) {variable = @total}
}

func.func @state() -> tensor<2xi64> attributes {test.expected = [dense<[20, -1]> : tensor<2xi64>]} {
  %keys = mill.const dense<["b", "c"]> : tensor<2x!tf_type.string>
  %default = mill.read_var() {variable = @total}
  %found = mill.table_find(%keys, %default) {table = @ids}
  return %found
}
