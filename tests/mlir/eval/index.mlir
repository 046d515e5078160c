// RUN: litemill opt %s
// The expected values are TensorFlow's, or by definition where it has no such operator.

func.func @gather_by_batch() -> tensor<2x2x2xi32> attributes {test.expected = [
  dense<[[[2, 0], [5, 3]], [[7, 7], [10, 10]]]> : tensor<2x2x2xi32>
]} {
  %a = mill.const dense<[[[0, 1, 2], [3, 4, 5]], [[6, 7, 8], [9, 10, 11]]]> : tensor<2x2x3xi32>
  %b = mill.const dense<[[2, 0], [1, 1]]> : tensor<2x2xi32>
  %y = mill.gather(%a, %b) {axis = 2, batch_dims = 1}
  return %y
}

func.func @gather_nd() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[4, 5], [2, 3]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[[[0, 1], [2, 3]], [[4, 5], [6, 7]]]> : tensor<2x2x2xi32>
  %b = mill.const dense<[[1, 0], [0, 1]]> : tensor<2x2xi32>
  %y = mill.gather_nd(%a, %b)
  return %y
}

func.func @gather_nd_without_coordinates() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[0, 1], [0, 1]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[0, 1]> : tensor<2xi32>
  %b = mill.const dense<> : tensor<2x0xi32>
  %y = mill.gather_nd(%a, %b)
  return %y
}

func.func @scatter_nd_adds() -> tensor<4x2xi32> attributes {test.expected = [
  dense<[[2, 3], [0, 0], [4, 6], [0, 0]]> : tensor<4x2xi32>
]} {
  %a = mill.const dense<[[2], [0], [2]]> : tensor<3x1xi32>
  %b = mill.const dense<[[0, 1], [2, 3], [4, 5]]> : tensor<3x2xi32>
  %c = mill.const dense<[4, 2]> : tensor<2xi32>
  %y = mill.scatter_nd(%a, %b, %c)
  return %y
}

func.func @segment_max() -> tensor<3x2xf32> attributes {test.expected = [
  dense<[[-3.4028234663852886e+38, -3.4028234663852886e+38], [-3.4028234663852886e+38, -3.4028234663852886e+38], [-1.0, 0.0]]> : tensor<3x2xf32>
]} {
  %a = mill.const dense<[[-4.0, -3.0], [1.0, -1.0], [-1.0, 0.0]]> : tensor<3x2xf32>
  %b = mill.const dense<[2, -1, 2]> : tensor<3xi32>
  %c = mill.const dense<3> : tensor<i32>
  %y = mill.segment_reduce(%a, %b, %c) {reduction = "max"}
  return %y
}

func.func @one_hot() -> tensor<2x3xf32> attributes {test.expected = [
  dense<[[-1.0, -1.0, -1.0], [2.0, -1.0, -1.0]]> : tensor<2x3xf32>
]} {
  %a = mill.const dense<[1, -1, 5]> : tensor<3xi32>
  %b = mill.const dense<2> : tensor<i32>
  %c = mill.const dense<2.0> : tensor<f32>
  %d = mill.const dense<-1.0> : tensor<f32>
  %y = mill.one_hot(%a, %b, %c, %d) {axis = 0}
  return %y
}

func.func @non_zero() -> tensor<2x2xi64> attributes {test.expected = [
  dense<[[0, 1], [1, 1]]> : tensor<2x2xi64>
]} {
  %a = mill.const dense<[[0.0, nan], [-0.0, 2.0]]> : tensor<2x2xf32>
  %y = mill.non_zero(%a)
  return %y
}

func.func @unique() -> (tensor<3xf32>, tensor<5xi32>) attributes {test.expected = [
  dense<[2.0, 0.0, 7.0]> : tensor<3xf32>,
  dense<[0, 1, 0, 1, 2]> : tensor<5xi32>
]} {
  %a = mill.const dense<[2.0, 0.0, 2.0, -0.0, 7.0]> : tensor<5xf32>
  %y0, %y1 = mill.unique(%a)
  return %y0, %y1
}

func.func @top_k() -> (tensor<2x3xf32>, tensor<2x3xi32>) attributes {test.expected = [
  dense<[[5.0, 1.0, 1.0], [0.0, -1.0, -2.0]]> : tensor<2x3xf32>,
  dense<[[3, 0, 2], [3, 0, 1]]> : tensor<2x3xi32>
]} {
  %a = mill.const dense<[[1.0, -3.0, 1.0, 5.0], [-1.0, -2.0, -inf, 0.0]]> : tensor<2x4xf32>
  %b = mill.const dense<3> : tensor<i32>
  %y0, %y1 = mill.top_k(%a, %b)
  return %y0, %y1
}

func.func @max_of_nothing() -> tensor<2xf32> attributes {test.expected = [
  dense<[-inf, -inf]> : tensor<2xf32>
]} {
  %a = mill.const dense<> : tensor<2x0xf32>
  %y = mill.reduce(%a) {reduction = "max", axes = [1]}
  return %y
}

func.func @mean_of_nothing() -> tensor<2xf32> attributes {test.expected = [
  dense<[nan, nan]> : tensor<2xf32>
]} {
  %a = mill.const dense<> : tensor<2x0xf32>
  %y = mill.reduce(%a) {reduction = "mean", axes = [1]}
  return %y
}

func.func @prod_of_nothing() -> tensor<2xf32> attributes {test.expected = [
  dense<[1.0, 1.0]> : tensor<2xf32>
]} {
  %a = mill.const dense<> : tensor<2x0xf32>
  %y = mill.reduce(%a) {reduction = "prod", axes = [1]}
  return %y
}

func.func @sum_of_outer_axes() -> tensor<1x3x1xi32> attributes {test.expected = [
  dense<[[[14], [22], [30]]]> : tensor<1x3x1xi32>
]} {
  %a = mill.const dense<[[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]> : tensor<2x3x2xi32>
  %y = mill.reduce(%a) {reduction = "sum", axes = [0, 2], keep_dims = true}
  return %y
}

func.func @mean_of_integers() -> tensor<2xi8> attributes {test.expected = [
  dense<[100, -3]> : tensor<2xi8>
]} {
  %a = mill.const dense<[[100, 101], [-3, -4]]> : tensor<2x2xi8>
  %y = mill.reduce(%a) {reduction = "mean", axes = [1]}
  return %y
}

func.func @any() -> tensor<2xi1> attributes {test.expected = [
  dense<[true, false]> : tensor<2xi1>
]} {
  %a = mill.const dense<[[true, false], [false, false]]> : tensor<2x2xi1>
  %b = mill.const dense<[-1]> : tensor<1xi32>
  %y = mill.dynamic_reduce(%a, %b) {reduction = "any"}
  return %y
}

func.func @arg_max() -> tensor<3xi64> attributes {test.expected = [
  dense<[1, 1, 0]> : tensor<3xi64>
]} {
  %a = mill.const dense<[[1.0, nan, 2.0], [3.0, 1.0, nan], [3.0, 0.0, 1.0]]> : tensor<3x3xf32>
  %y = mill.arg_reduce(%a) {extremum = "max", axis = 0, dtype = i64}
  return %y
}

func.func @cumulative() -> tensor<3x2xi32> attributes {test.expected = [
  dense<[[6, 8], [4, 5], [0, 0]]> : tensor<3x2xi32>
]} {
  %a = mill.const dense<[[0, 1], [2, 3], [4, 5]]> : tensor<3x2xi32>
  %y = mill.cumulative(%a) {reduction = "sum", axis = 0, exclusive = true, reverse = true}
  return %y
}
