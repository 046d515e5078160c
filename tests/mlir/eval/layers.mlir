// RUN: litemill opt %s
// The expected values are TensorFlow's, or by definition where it has no such operator.

func.func @matmul_broadcasts() -> tensor<2x2x2x1xf32> attributes {test.expected = [
  dense<[[[[3.0], [-16.0]], [[-6.0], [4.0]]], [[[3.0], [-18.0]], [[-6.0], [12.0]]]]> : tensor<2x2x2x1xf32>
]} {
  %a = mill.const dense<[[[[3.0, -1.0], [1.0, 4.0], [1.0, -3.0]]], [[[4.0, 0.0], [1.0, 2.0], [1.0, -4.0]]]]> : tensor<2x1x3x2xf32>
  %b = mill.const dense<[[[0.0], [-1.0], [4.0]], [[0.0], [-2.0], [-4.0]]]> : tensor<2x3x1xf32>
  %y = mill.matmul(%a, %b) {transpose_x = true}
  return %y
}

func.func @matmul_of_integers() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[5, 14], [14, 50]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[[0, 1, 2], [3, 4, 5]]> : tensor<2x3xi32>
  %b = mill.const dense<[[0, 1, 2], [3, 4, 5]]> : tensor<2x3xi32>
  %y = mill.matmul(%a, %b) {transpose_y = true}
  return %y
}

func.func @matmul_over_nothing() -> tensor<2x2xf32> attributes {test.expected = [
  dense<[[0.0, 0.0], [0.0, 0.0]]> : tensor<2x2xf32>
]} {
  %a = mill.const dense<> : tensor<2x0xf32>
  %b = mill.const dense<> : tensor<0x2xf32>
  %y = mill.matmul(%a, %b)
  return %y
}

func.func @dense() -> tensor<2x4xf32> attributes {test.expected = [
  dense<[[0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0]]> : tensor<2x4xf32>
]} {
  %a = mill.const dense<[[2.0, -2.0, -1.0], [-1.0, -2.0, -2.0]]> : tensor<2x3xf32>
  %b = mill.const dense<[[-1.0, 2.0, 1.0], [0.0, -3.0, 3.0], [2.0, 4.0, -1.0], [-1.0, 0.0, 0.0]]> : tensor<4x3xf32>
  %c = mill.const dense<[-3.0, -3.0, 3.0, -3.0]> : tensor<4xf32>
  %y = mill.dense(%a, %b, %c) {activation = "relu6"}
  return %y
}

func.func @conv_same() -> tensor<1x2x3x2xf32> attributes {test.expected = [
  dense<[[[[30.0, -5.0], [-31.0, 5.0], [12.0, 23.0]], [[-11.0, -46.0], [-21.0, -5.0], [-18.0, 4.0]]]]> : tensor<1x2x3x2xf32>
]} {
  %a = mill.const dense<[[[[2.0, 2.0], [1.0, 0.0], [2.0, 2.0]], [[3.0, 4.0], [4.0, 1.0], [-1.0, -1.0]], [[-1.0, -4.0], [2.0, -3.0], [-4.0, 3.0]], [[-4.0, -4.0], [-3.0, -3.0], [-3.0, -2.0]]]]> : tensor<1x4x3x2xf32>
  %b = mill.const dense<[[[[2.0, -2.0], [-2.0, 3.0]], [[-1.0, -4.0], [-4.0, 2.0]]], [[[-1.0, 4.0], [3.0, 1.0]], [[4.0, -2.0], [2.0, 3.0]]], [[[-3.0, -4.0], [1.0, 3.0]], [[0.0, -2.0], [-2.0, 1.0]]]]> : tensor<3x2x2x2xf32>
  %c = mill.const dense<[-1.0, 1.0]> : tensor<2xf32>
  %y = mill.conv(%a, %b, %c) {layout = "window_in_out", strides = [2, 1], dilations = [1, 1], padding = "same"}
  return %y
}

func.func @conv_grouped() -> tensor<1x5x4xf32> attributes {test.expected = [
  dense<[[[-3.0, 12.0, 0.0, -8.0], [-5.0, -25.0, 24.0, -4.0], [-1.0, -11.0, -2.0, 4.0], [5.0, -9.0, 22.0, -28.0], [-4.0, -13.0, -5.0, 4.0]]]> : tensor<1x5x4xf32>
]} {
  %a = mill.const dense<[[[0.0, -3.0, 2.0, -2.0], [-3.0, 4.0, 4.0, 2.0], [-3.0, 2.0, -2.0, 1.0], [4.0, 1.0, 3.0, -3.0]]]> : tensor<1x4x4xf32>
  %b = mill.const dense<[[[0.0, -2.0], [3.0, 1.0]], [[3.0, -2.0], [3.0, -4.0]], [[4.0, 3.0], [4.0, 4.0]], [[-3.0, -2.0], [-2.0, 2.0]]]> : tensor<4x2x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %y = mill.conv(%a, %b, %c) {layout = "out_window_in", strides = [1], dilations = [2], padding = [[2, 1]]}
  return %y
}

func.func @conv_depthwise() -> tensor<1x2x3x2xf32> attributes {test.expected = [
  dense<[[[[9.0, -3.0], [13.0, -13.0], [0.0, 6.0]], [[-7.0, -3.0], [-11.0, 7.0], [4.0, 3.0]]]]> : tensor<1x2x3x2xf32>
]} {
  %a = mill.const dense<[[[[4.0, -4.0], [3.0, -3.0], [0.0, 0.0]], [[4.0, 3.0], [-1.0, -2.0], [-4.0, 3.0]]]]> : tensor<1x2x3x2xf32>
  %b = mill.const dense<[[[[-1.0, 1.0], [3.0, 3.0]], [[0.0, 2.0], [-4.0, -2.0]]]]> : tensor<1x2x2x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %y = mill.conv(%a, %b, %c) {layout = "in_window_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  return %y
}

func.func @conv_transpose() -> tensor<1x5x2xf32> attributes {test.expected = [
  dense<[[[4.0, -11.0], [15.0, -3.0], [20.0, 2.0], [3.0, -6.0], [-20.0, -3.0]]]> : tensor<1x5x2xf32>
]} {
  %a = mill.const dense<[[[2.0, -2.0], [1.0, 3.0], [-2.0, -4.0]]]> : tensor<1x3x2xf32>
  %b = mill.const dense<[[[-4.0, 3.0], [0.0, 0.0]], [[4.0, 4.0], [-3.0, 2.0]], [[3.0, 0.0], [-2.0, -1.0]]]> : tensor<3x2x2xf32>
  %c = mill.const dense<[4.0, -1.0]> : tensor<2xf32>
  %d = mill.const dense<[1, 5, 2]> : tensor<3xi32>
  %y = mill.conv_transpose(%a, %b, %c, %d) {layout = "window_out_in", strides = [2], dilations = [1], padding = "same"}
  return %y
}

func.func @max_pool_ignores_padding() -> tensor<1x3x2xf32> attributes {test.expected = [
  dense<[[[-1.0, -3.0], [-2.0, -2.0], [-3.0, -5.0]]]> : tensor<1x3x2xf32>
]} {
  %a = mill.const dense<[[[-1.0, -3.0], [-9.0, -8.0], [-2.0, -2.0], [-3.0, -5.0], [-9.0, -7.0]]]> : tensor<1x5x2xf32>
  %y = mill.pool(%a) {function = "max", window = [3], strides = [2], padding = "same"}
  return %y
}

func.func @average_pool_ignores_padding() -> tensor<1x3x2xf32> attributes {test.expected = [
  dense<[[[-2.5, -5.5], [-5.66667, -3.33333], [-5.0, -4.0]]]> : tensor<1x3x2xf32>
]} {
  %a = mill.const dense<[[[-2.0, -5.0], [-3.0, -6.0], [-8.0, -2.0], [-6.0, -2.0], [-4.0, -6.0]]]> : tensor<1x5x2xf32>
  %y = mill.pool(%a) {function = "average", window = [3], strides = [2], padding = "same"}
  return %y
}

func.func @nearest_asymmetric() -> tensor<1x2x5x1xf32> attributes {test.expected = [
  dense<[[[[0.0], [0.0], [0.0], [1.0], [1.0]], [[2.0], [2.0], [2.0], [3.0], [3.0]]]]> : tensor<1x2x5x1xf32>
]} {
  %a = mill.const dense<[[[[0.0], [1.0]], [[2.0], [3.0]], [[4.0], [5.0]]]]> : tensor<1x3x2x1xf32>
  %b = mill.const dense<[2, 5]> : tensor<2xi32>
  %y = mill.resize(%a, %b) {interpolation = "nearest", sampling = "asymmetric"}
  return %y
}

func.func @bilinear_asymmetric() -> tensor<1x2x5x1xf32> attributes {test.expected = [
  dense<[[[[0.0], [0.4], [0.8], [1.0], [1.0]], [[3.0], [3.4], [3.8], [4.0], [4.0]]]]> : tensor<1x2x5x1xf32>
]} {
  %a = mill.const dense<[[[[0.0], [1.0]], [[2.0], [3.0]], [[4.0], [5.0]]]]> : tensor<1x3x2x1xf32>
  %b = mill.const dense<[2, 5]> : tensor<2xi32>
  %y = mill.resize(%a, %b) {interpolation = "bilinear", sampling = "asymmetric"}
  return %y
}

func.func @nearest_align_corners() -> tensor<1x2x5x1xf32> attributes {test.expected = [
  dense<[[[[0.0], [0.0], [1.0], [1.0], [1.0]], [[4.0], [4.0], [5.0], [5.0], [5.0]]]]> : tensor<1x2x5x1xf32>
]} {
  %a = mill.const dense<[[[[0.0], [1.0]], [[2.0], [3.0]], [[4.0], [5.0]]]]> : tensor<1x3x2x1xf32>
  %b = mill.const dense<[2, 5]> : tensor<2xi32>
  %y = mill.resize(%a, %b) {interpolation = "nearest", sampling = "align_corners"}
  return %y
}

func.func @bilinear_align_corners() -> tensor<1x2x5x1xf32> attributes {test.expected = [
  dense<[[[[0.0], [0.25], [0.5], [0.75], [1.0]], [[4.0], [4.25], [4.5], [4.75], [5.0]]]]> : tensor<1x2x5x1xf32>
]} {
  %a = mill.const dense<[[[[0.0], [1.0]], [[2.0], [3.0]], [[4.0], [5.0]]]]> : tensor<1x3x2x1xf32>
  %b = mill.const dense<[2, 5]> : tensor<2xi32>
  %y = mill.resize(%a, %b) {interpolation = "bilinear", sampling = "align_corners"}
  return %y
}

func.func @nearest_half_pixel() -> tensor<1x2x5x1xf32> attributes {test.expected = [
  dense<[[[[0.0], [0.0], [1.0], [1.0], [1.0]], [[4.0], [4.0], [5.0], [5.0], [5.0]]]]> : tensor<1x2x5x1xf32>
]} {
  %a = mill.const dense<[[[[0.0], [1.0]], [[2.0], [3.0]], [[4.0], [5.0]]]]> : tensor<1x3x2x1xf32>
  %b = mill.const dense<[2, 5]> : tensor<2xi32>
  %y = mill.resize(%a, %b) {interpolation = "nearest", sampling = "half_pixel"}
  return %y
}

func.func @bilinear_half_pixel() -> tensor<1x2x5x1xf32> attributes {test.expected = [
  dense<[[[[0.5], [0.6], [1.0], [1.4], [1.5]], [[3.5], [3.6], [4.0], [4.4], [4.5]]]]> : tensor<1x2x5x1xf32>
]} {
  %a = mill.const dense<[[[[0.0], [1.0]], [[2.0], [3.0]], [[4.0], [5.0]]]]> : tensor<1x3x2x1xf32>
  %b = mill.const dense<[2, 5]> : tensor<2xi32>
  %y = mill.resize(%a, %b) {interpolation = "bilinear", sampling = "half_pixel"}
  return %y
}

func.func @softmax() -> tensor<1x3xf32> attributes {test.expected = [
  dense<[[0.731059, 0.268941, 0.0]]> : tensor<1x3xf32>
]} {
  %a = mill.const dense<[[1000.0, 999.0, -inf]]> : tensor<1x3xf32>
  %y = mill.softmax(%a)
  return %y
}

func.func @log_softmax() -> tensor<1x3xf32> attributes {test.expected = [
  dense<[[-1.31326, -201.313, -0.313262]]> : tensor<1x3xf32>
]} {
  %a = mill.const dense<[[0.0, -200.0, 1.0]]> : tensor<1x3xf32>
  %y = mill.softmax(%a) {log = true}
  return %y
}

func.func @l2_norm() -> tensor<2x2xf32> attributes {test.expected = [
  dense<[[0.6, 0.8], [0.2, 0.0]]> : tensor<2x2xf32>
]} {
  %a = mill.const dense<[[3.0, 4.0], [0.1, 0.0]]> : tensor<2x2xf32>
  %y = mill.normalize(%a) {kind = "l2", epsilon = 0.25}
  return %y
}

func.func @layer_norm() -> tensor<3xf32> attributes {test.expected = [
  dense<[-0.901975, -0.450988, 1.35296]> : tensor<3xf32>
]} {
  %a = mill.const dense<[1.0, 2.0, 6.0]> : tensor<3xf32>
  %y = mill.normalize(%a) {kind = "layer", epsilon = 0.25}
  return %y
}

func.func @lrn() -> tensor<1x1x1x4xf32> attributes {test.expected = [
  dense<[[[[-0.310202, 0.552667, -0.211474, -0.620403]]]]> : tensor<1x1x1x4xf32>
]} {
  %a = mill.const dense<[[[[-2.0, 4.0, -2.0, -4.0]]]]> : tensor<1x1x1x4xf32>
  %y = mill.lrn(%a) {radius = 1, bias = 2.0, alpha = 0.5, beta = 0.75}
  return %y
}

func.func @inverse_fft() -> tensor<3xcomplex<f32>> attributes {test.expected = [
  dense<[(1.66667,-2.66667), (0.589316,1.35406), (1.74402,-2.68739)]> : tensor<3xcomplex<f32>>
]} {
  %a = mill.const dense<[(4.0,-4.0), (4.0,-1.0), (-3.0,-3.0)]> : tensor<3xcomplex<f32>>
  %y = mill.fft(%a) {kind = "inverse", lengths = [3]}
  return %y
}

func.func @real_fft() -> tensor<2x3xcomplex<f32>> attributes {test.expected = [
  dense<[[(1.0,0.0), (8.5,-8.24924), (8.5,-14.2986)], [(-5.0,0.0), (2.5,-0.0857568), (2.5,6.51864)]]> : tensor<2x3xcomplex<f32>>
]} {
  %a = mill.const dense<[[4.0, 1.0, -2.0, -1.0, -4.0], [3.0, 4.0, -3.0, 3.0, -4.0]]> : tensor<2x5xf32>
  %y = mill.fft(%a) {kind = "real_forward", lengths = [2, 5]}
  return %y
}

func.func @inverse_real_fft() -> tensor<4xf32> attributes {test.expected = [
  dense<[-2.5, -1.5, -0.5, 0.5]> : tensor<4xf32>
]} {
  %a = mill.const dense<[(-4.0,-2.0), (-2.0,2.0), (-2.0,-1.0)]> : tensor<3xcomplex<f32>>
  %y = mill.fft(%a) {kind = "real_inverse", lengths = [4]}
  return %y
}

func.func @nms() -> (tensor<3xi32>, tensor<3xf32>, tensor<i32>) attributes {test.expected = [
  dense<[1, 2, 0]> : tensor<3xi32>,
  dense<[0.9, 0.5, 0.0]> : tensor<3xf32>,
  dense<2> : tensor<i32>
]} {
  %a = mill.const dense<[[0.0, 0.0, 2.0, 2.0], [2.0, 2.5, 0.0, 0.5], [0.0, 3.0, 1.0, 4.0], [0.0, 0.0, 2.0, 1.0]]> : tensor<4x4xf32>
  %b = mill.const dense<[0.5, 0.9, 0.5, 0.1]> : tensor<4xf32>
  %c = mill.const dense<3> : tensor<i32>
  %d = mill.const dense<0.5> : tensor<f32>
  %e = mill.const dense<0.1> : tensor<f32>
  %f = mill.const dense<0.0> : tensor<f32>
  %y0, %y1, %y2 = mill.nms(%a, %b, %c, %d, %e, %f)
  return %y0, %y1, %y2
}

func.func @soft_nms() -> (tensor<4xi32>, tensor<4xf32>, tensor<i32>) attributes {test.expected = [
  dense<[1, 0, 2, 0]> : tensor<4xi32>,
  dense<[0.9, 0.558141, 0.5, 0.0]> : tensor<4xf32>,
  dense<3> : tensor<i32>
]} {
  %a = mill.const dense<[[0.0, 0.0, 2.0, 2.0], [2.0, 2.5, 0.0, 0.5], [0.0, 3.0, 1.0, 4.0], [0.0, 0.0, 2.0, 1.0]]> : tensor<4x4xf32>
  %b = mill.const dense<[0.8, 0.9, 0.5, 0.1]> : tensor<4xf32>
  %c = mill.const dense<4> : tensor<i32>
  %d = mill.const dense<0.5> : tensor<f32>
  %e = mill.const dense<0.1> : tensor<f32>
  %f = mill.const dense<0.5> : tensor<f32>
  %y0, %y1, %y2 = mill.nms(%a, %b, %c, %d, %e, %f)
  return %y0, %y1, %y2
}
