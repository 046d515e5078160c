// RUN: litemill opt %s
// The expected values are TensorFlow's, or by definition where it has no such operator.

func.func @sign() -> tensor<7xf32> attributes {test.expected = [
  dense<[-1.0, -1.0, 0.0, 1.0, 1.0, 1.0, nan]> : tensor<7xf32>
]} {
  %a = mill.const dense<[-2.5, -0.75, 0.0, 0.5, 1.0, 30.0, nan]> : tensor<7xf32>
  %y = mill.sign(%a)
  return %y
}

func.func @round() -> tensor<7xf32> attributes {test.expected = [
  dense<[-2.0, -1.0, 0.0, 0.0, 1.0, 30.0, nan]> : tensor<7xf32>
]} {
  %a = mill.const dense<[-2.5, -0.75, 0.0, 0.5, 1.0, 30.0, nan]> : tensor<7xf32>
  %y = mill.round(%a)
  return %y
}

func.func @erfinv() -> tensor<7xf32> attributes {test.expected = [
  dense<[nan, -0.81342, 0.0, 0.476936, inf, nan, nan]> : tensor<7xf32>
]} {
  %a = mill.const dense<[-2.5, -0.75, 0.0, 0.5, 1.0, 30.0, nan]> : tensor<7xf32>
  %y = mill.erfinv(%a)
  return %y
}

func.func @digamma() -> tensor<7xf32> attributes {test.expected = [
  dense<[1.10316, -2.89412, -inf, -1.96351, -0.577216, 3.38444, nan]> : tensor<7xf32>
]} {
  %a = mill.const dense<[-2.5, -0.75, 0.0, 0.5, 1.0, 30.0, nan]> : tensor<7xf32>
  %y = mill.digamma(%a)
  return %y
}

func.func @lgamma() -> tensor<7xf32> attributes {test.expected = [
  dense<[-0.0562437, 1.5757, inf, 0.572365, 0.0, 71.257, nan]> : tensor<7xf32>
]} {
  %a = mill.const dense<[-2.5, -0.75, 0.0, 0.5, 1.0, 30.0, nan]> : tensor<7xf32>
  %y = mill.lgamma(%a)
  return %y
}

func.func @softplus() -> tensor<7xf32> attributes {test.expected = [
  dense<[0.0788897, 0.386871, 0.693147, 0.974077, 1.31326, 30.0, nan]> : tensor<7xf32>
]} {
  %a = mill.const dense<[-2.5, -0.75, 0.0, 0.5, 1.0, 30.0, nan]> : tensor<7xf32>
  %y = mill.softplus(%a)
  return %y
}

func.func @sigmoid() -> tensor<7xf32> attributes {test.expected = [
  dense<[0.0758582, 0.320821, 0.5, 0.622459, 0.731059, 1.0, nan]> : tensor<7xf32>
]} {
  %a = mill.const dense<[-2.5, -0.75, 0.0, 0.5, 1.0, 30.0, nan]> : tensor<7xf32>
  %y = mill.sigmoid(%a)
  return %y
}

func.func @rsqrt() -> tensor<7xf32> attributes {test.expected = [
  dense<[nan, nan, inf, 1.41421, 1.0, 0.182574, nan]> : tensor<7xf32>
]} {
  %a = mill.const dense<[-2.5, -0.75, 0.0, 0.5, 1.0, 30.0, nan]> : tensor<7xf32>
  %y = mill.rsqrt(%a)
  return %y
}

func.func @abs_wraps() -> tensor<2xi8> attributes {test.expected = [
  dense<[-128, 3]> : tensor<2xi8>
]} {
  %a = mill.const dense<[-128, -3]> : tensor<2xi8>
  %y = mill.abs(%a)
  return %y
}

func.func @complex_magnitude() -> tensor<1xf32> attributes {test.expected = [
  dense<[5.0]> : tensor<1xf32>
]} {
  %a = mill.const dense<[(3.0,4.0)]> : tensor<1xcomplex<f32>>
  %y = mill.abs(%a)
  return %y
}

func.func @mul_wraps() -> tensor<2xi64> attributes {test.expected = [
  dense<[4, -12]> : tensor<2xi64>
]} {
  %a = mill.const dense<[4611686018427387905, -3]> : tensor<2xi64>
  %b = mill.const dense<4> : tensor<i64>
  %y = mill.mul(%a, %b)
  return %y
}

func.func @div_of_integers() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[3, -3], [-3, 3]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[[7], [-7]]> : tensor<2x1xi32>
  %b = mill.const dense<[2, -2]> : tensor<2xi32>
  %y = mill.div(%a, %b)
  return %y
}

func.func @rem_of_integers() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[1, 1], [-1, -1]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[[7], [-7]]> : tensor<2x1xi32>
  %b = mill.const dense<[2, -2]> : tensor<2xi32>
  %y = mill.rem(%a, %b)
  return %y
}

func.func @floor_div_of_integers() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[3, -4], [-4, 3]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[[7], [-7]]> : tensor<2x1xi32>
  %b = mill.const dense<[2, -2]> : tensor<2xi32>
  %y = mill.floor_div(%a, %b)
  return %y
}

func.func @floor_mod_of_integers() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[1, -1], [1, -1]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[[7], [-7]]> : tensor<2x1xi32>
  %b = mill.const dense<[2, -2]> : tensor<2xi32>
  %y = mill.floor_mod(%a, %b)
  return %y
}

func.func @floor_div_rounds_the_quotient_first() -> tensor<2xf32> attributes {test.expected = [
  dense<[10.0, -10.0]> : tensor<2xf32>
]} {
  %a = mill.const dense<[1.0, -1.0]> : tensor<2xf32>
  %b = mill.const dense<0.1> : tensor<f32>
  %y = mill.floor_div(%a, %b)
  return %y
}

func.func @floor_mod_of_floats() -> tensor<2x2xf32> attributes {test.expected = [
  dense<[[1.5, -0.5], [0.5, -1.5]]> : tensor<2x2xf32>
]} {
  %a = mill.const dense<[[5.5], [-5.5]]> : tensor<2x1xf32>
  %b = mill.const dense<[2.0, -2.0]> : tensor<2xf32>
  %y = mill.floor_mod(%a, %b)
  return %y
}

func.func @max_spreads_nan() -> tensor<3xf32> attributes {test.expected = [
  dense<[nan, nan, 3.0]> : tensor<3xf32>
]} {
  %a = mill.const dense<[nan, 1.0, 2.0]> : tensor<3xf32>
  %b = mill.const dense<[0.0, nan, 3.0]> : tensor<3xf32>
  %y = mill.max(%a, %b)
  return %y
}

func.func @shift_is_clamped() -> tensor<3xi32> attributes {test.expected = [
  dense<[-1, 64, 16]> : tensor<3xi32>
]} {
  %a = mill.const dense<[-64, 64, 64]> : tensor<3xi32>
  %b = mill.const dense<[40, -1, 2]> : tensor<3xi32>
  %y = mill.shift_right(%a, %b)
  return %y
}

func.func @half_overflows() -> tensor<2xf16> attributes {test.expected = [
  dense<[inf, 2048.0]> : tensor<2xf16>
]} {
  %a = mill.const dense<[60000.0, 0.5]> : tensor<2xf16>
  %b = mill.const dense<[60000.0, 2048.0]> : tensor<2xf16>
  %y = mill.add(%a, %b)
  return %y
}

func.func @nan_is_unequal() -> tensor<2xi1> attributes {test.expected = [
  dense<[true, false]> : tensor<2xi1>
]} {
  %a = mill.const dense<[nan, 0.0]> : tensor<2xf32>
  %b = mill.const dense<[nan, -0.0]> : tensor<2xf32>
  %y = mill.ne(%a, %b)
  return %y
}

func.func @strings_compare() -> tensor<3xi1> attributes {test.expected = [
  dense<[true, false, false]> : tensor<3xi1>
]} {
  %a = mill.const dense<["a", "", "ab"]> : tensor<3x!tf_type.string>
  %b = mill.const dense<"a"> : tensor<!tf_type.string>
  %y = mill.eq(%a, %b)
  return %y
}

func.func @select_broadcasts() -> tensor<2x2x!tf_type.string> attributes {test.expected = [
  dense<[["a", "b"], ["-", "-"]]> : tensor<2x2x!tf_type.string>
]} {
  %a = mill.const dense<[[true], [false]]> : tensor<2x1xi1>
  %b = mill.const dense<["a", "b"]> : tensor<2x!tf_type.string>
  %c = mill.const dense<"-"> : tensor<!tf_type.string>
  %y = mill.select(%a, %b, %c)
  return %y
}

func.func @cast_truncates() -> tensor<2xi32> attributes {test.expected = [
  dense<[-1, 1]> : tensor<2xi32>
]} {
  %a = mill.const dense<[-1.75, 1.75]> : tensor<2xf32>
  %y = mill.cast(%a) {to = i32}
  return %y
}

func.func @cast_wraps() -> tensor<2xui8> attributes {test.expected = [
  dense<[255, 44]> : tensor<2xui8>
]} {
  %a = mill.const dense<[-1, 300]> : tensor<2xi32>
  %y = mill.cast(%a) {to = ui8}
  return %y
}

func.func @cast_to_bool() -> tensor<3xi1> attributes {test.expected = [
  dense<[false, true, true]> : tensor<3xi1>
]} {
  %a = mill.const dense<[0.0, 0.25, nan]> : tensor<3xf32>
  %y = mill.cast(%a) {to = i1}
  return %y
}

func.func @bitcast() -> tensor<2x2xui16> attributes {test.expected = [
  dense<[[0, 16256], [0, 49152]]> : tensor<2x2xui16>
]} {
  %a = mill.const dense<[1.0, -2.0]> : tensor<2xf32>
  %y = mill.bitcast(%a) {to = ui16}
  return %y
}

func.func @gelu() -> tensor<3xf32> attributes {test.expected = [
  dense<[-0.0455003, 0.345731, 2.99595]> : tensor<3xf32>
]} {
  %a = mill.const dense<[-2.0, 0.5, 3.0]> : tensor<3xf32>
  %y = mill.gelu(%a)
  return %y
}

func.func @gelu_by_tanh() -> tensor<3xf32> attributes {test.expected = [
  dense<[-0.0454022, 0.345714, 2.99636]> : tensor<3xf32>
]} {
  %a = mill.const dense<[-2.0, 0.5, 3.0]> : tensor<3xf32>
  %y = mill.gelu(%a) {approximate = true}
  return %y
}

func.func @leaky_relu() -> tensor<2xf32> attributes {test.expected = [
  dense<[-3.0, 3.0]> : tensor<2xf32>
]} {
  %a = mill.const dense<[-2.0, 3.0]> : tensor<2xf32>
  %y = mill.leaky_relu(%a) {alpha = 1.5}
  return %y
}

func.func @bucketize() -> tensor<5xi32> attributes {test.expected = [
  dense<[0, 1, 1, 2, 2]> : tensor<5xi32>
]} {
  %a = mill.const dense<[-1.0, 0.0, 0.5, 1.0, nan]> : tensor<5xf32>
  %y = mill.bucketize(%a) {boundaries = [0.0, 1.0]}
  return %y
}

func.func @range_down() -> tensor<3xi32> attributes {test.expected = [
  dense<[5, 2, -1]> : tensor<3xi32>
]} {
  %a = mill.const dense<5> : tensor<i32>
  %b = mill.const dense<-2> : tensor<i32>
  %c = mill.const dense<-3> : tensor<i32>
  %y = mill.range(%a, %b, %c)
  return %y
}

func.func @range_of_floats() -> tensor<3xf32> attributes {test.expected = [
  dense<[0.0, 0.1, 0.2]> : tensor<3xf32>
]} {
  %a = mill.const dense<0.0> : tensor<f32>
  %b = mill.const dense<0.3> : tensor<f32>
  %c = mill.const dense<0.1> : tensor<f32>
  %y = mill.range(%a, %b, %c)
  return %y
}
