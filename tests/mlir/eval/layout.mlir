// RUN: litemill opt %s
// The expected values are TensorFlow's, or by definition where it has no such operator.

func.func @reshape_an_empty_batch() -> tensor<0x6xf32> attributes {test.expected = [
  dense<> : tensor<0x6xf32>
]} {
  %a = mill.const dense<> : tensor<0x2x3xf32>
  %b = mill.const dense<[0, -1]> : tensor<2xi32>
  %y = mill.reshape(%a, %b)
  return %y
}

func.func @transpose_strings() -> tensor<3x2x!tf_type.string> attributes {test.expected = [
  dense<[["a", "d"], ["b", "e"], ["c", "f"]]> : tensor<3x2x!tf_type.string>
]} {
  %a = mill.const dense<[["a", "b", "c"], ["d", "e", "f"]]> : tensor<2x3x!tf_type.string>
  %y = mill.transpose(%a) {permutation = [1, 0]}
  return %y
}

func.func @tile() -> tensor<4x4xi32> attributes {test.expected = [
  dense<[[0, 1, 0, 1], [2, 3, 2, 3], [0, 1, 0, 1], [2, 3, 2, 3]]> : tensor<4x4xi32>
]} {
  %a = mill.const dense<[[0, 1], [2, 3]]> : tensor<2x2xi32>
  %b = mill.const dense<[2, 2]> : tensor<2xi32>
  %y = mill.tile(%a, %b)
  return %y
}

func.func @concat() -> tensor<2x3xi32> attributes {test.expected = [
  dense<[[0, 0, 1], [1, 2, 3]]> : tensor<2x3xi32>
]} {
  %a = mill.const dense<[[0], [1]]> : tensor<2x1xi32>
  %b = mill.const dense<> : tensor<2x0xi32>
  %c = mill.const dense<[[0, 1], [2, 3]]> : tensor<2x2xi32>
  %y = mill.concat(%a, %b, %c) {axis = 1}
  return %y
}

func.func @pack() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[0, 5], [1, 6]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[0, 1]> : tensor<2xi32>
  %b = mill.const dense<[5, 6]> : tensor<2xi32>
  %y = mill.pack(%a, %b) {axis = 1}
  return %y
}

func.func @split() -> (tensor<2x1xi32>, tensor<2x3xi32>, tensor<2x0xi32>) attributes {test.expected = [
  dense<[[0], [4]]> : tensor<2x1xi32>,
  dense<[[1, 2, 3], [5, 6, 7]]> : tensor<2x3xi32>,
  dense<> : tensor<2x0xi32>
]} {
  %a = mill.const dense<[[0, 1, 2, 3], [4, 5, 6, 7]]> : tensor<2x4xi32>
  %b = mill.const dense<[1, -1, 0]> : tensor<3xi32>
  %y0, %y1, %y2 = mill.split(%a, %b) {axis = 1, count = 3}
  return %y0, %y1, %y2
}

func.func @slice() -> tensor<2x2xi32> attributes {test.expected = [
  dense<[[16, 19], [6, 9]]> : tensor<2x2xi32>
]} {
  %a = mill.const dense<[[0, 1, 2, 3, 4], [5, 6, 7, 8, 9], [10, 11, 12, 13, 14], [15, 16, 17, 18, 19]]> : tensor<4x5xi32>
  %b = mill.const dense<[-1, 1]> : tensor<2xi32>
  %c = mill.const dense<[-9, 99]> : tensor<2xi32>
  %d = mill.const dense<[-2, 3]> : tensor<2xi32>
  %y = mill.slice(%a, %b, %c, %d)
  return %y
}

func.func @dynamic_slice() -> tensor<2x1xi32> attributes {test.expected = [
  dense<[[4], [7]]> : tensor<2x1xi32>
]} {
  %a = mill.const dense<[[0, 1, 2], [3, 4, 5], [6, 7, 8]]> : tensor<3x3xi32>
  %b = mill.const dense<[1, 1]> : tensor<2xi32>
  %c = mill.const dense<[-1, 1]> : tensor<2xi32>
  %y = mill.dynamic_slice(%a, %b, %c)
  return %y
}

func.func @update_slice_is_clamped() -> tensor<2x3xi32> attributes {test.expected = [
  dense<[[0, 8, 9], [3, 4, 5]]> : tensor<2x3xi32>
]} {
  %a = mill.const dense<[[0, 1, 2], [3, 4, 5]]> : tensor<2x3xi32>
  %b = mill.const dense<[[8, 9]]> : tensor<1x2xi32>
  %c = mill.const dense<[-1, 2]> : tensor<2xi32>
  %y = mill.update_slice(%a, %b, %c)
  return %y
}

func.func @pad() -> tensor<3x4xi32> attributes {test.expected = [
  dense<[[9, 9, 9, 9], [0, 1, 9, 9], [2, 3, 9, 9]]> : tensor<3x4xi32>
]} {
  %a = mill.const dense<[[0, 1], [2, 3]]> : tensor<2x2xi32>
  %b = mill.const dense<[[1, 0], [0, 2]]> : tensor<2x2xi32>
  %c = mill.const dense<9> : tensor<i32>
  %y = mill.pad(%a, %b, %c)
  return %y
}

func.func @reflect() -> tensor<3x6xi32> attributes {test.expected = [
  dense<[[5, 4, 3, 4, 5, 4], [2, 1, 0, 1, 2, 1], [5, 4, 3, 4, 5, 4]]> : tensor<3x6xi32>
]} {
  %a = mill.const dense<[[0, 1, 2], [3, 4, 5]]> : tensor<2x3xi32>
  %b = mill.const dense<[[1, 0], [2, 1]]> : tensor<2x2xi32>
  %y = mill.mirror_pad(%a, %b) {mode = "reflect"}
  return %y
}

func.func @symmetric() -> tensor<3x6xi32> attributes {test.expected = [
  dense<[[1, 0, 0, 1, 2, 2], [1, 0, 0, 1, 2, 2], [4, 3, 3, 4, 5, 5]]> : tensor<3x6xi32>
]} {
  %a = mill.const dense<[[0, 1, 2], [3, 4, 5]]> : tensor<2x3xi32>
  %b = mill.const dense<[[1, 0], [2, 1]]> : tensor<2x2xi32>
  %y = mill.mirror_pad(%a, %b) {mode = "symmetric"}
  return %y
}

func.func @dilate() -> tensor<3x4xi32> attributes {test.expected = [
  dense<[[0, 9, 9, 1], [9, 9, 9, 9], [2, 9, 9, 3]]> : tensor<3x4xi32>
]} {
  %a = mill.const dense<[[0, 1], [2, 3]]> : tensor<2x2xi32>
  %b = mill.const dense<9> : tensor<i32>
  %y = mill.dilate(%a, %b) {factors = [2, 3]}
  return %y
}

func.func @reverse_sequence() -> tensor<3x3xi32> attributes {test.expected = [
  dense<[[3, 7, 2], [0, 4, 5], [6, 1, 8]]> : tensor<3x3xi32>
]} {
  %a = mill.const dense<[[0, 1, 2], [3, 4, 5], [6, 7, 8]]> : tensor<3x3xi32>
  %b = mill.const dense<[2, 3, 0]> : tensor<3xi32>
  %y = mill.reverse_sequence(%a, %b) {axis = 0, batch_axis = 1}
  return %y
}

func.func @space_to_batch() -> tensor<8x2x1xi32> attributes {test.expected = [
  dense<[[[0], [2]], [[0], [8]], [[0], [3]], [[0], [9]], [[0], [4]], [[6], [10]], [[1], [5]], [[7], [11]]]> : tensor<8x2x1xi32>
]} {
  %a = mill.const dense<[[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]> : tensor<2x3x2xi32>
  %b = mill.const dense<[2, 2]> : tensor<2xi32>
  %c = mill.const dense<[[1, 0], [0, 0]]> : tensor<2x2xi32>
  %y = mill.space_to_batch(%a, %b, %c)
  return %y
}

func.func @batch_to_space() -> tensor<1x3x2x1xi32> attributes {test.expected = [
  dense<[[[[4], [6]], [[1], [3]], [[5], [7]]]]> : tensor<1x3x2x1xi32>
]} {
  %a = mill.const dense<[[[[0]], [[1]]], [[[2]], [[3]]], [[[4]], [[5]]], [[[6]], [[7]]]]> : tensor<4x2x1x1xi32>
  %b = mill.const dense<[2, 2]> : tensor<2xi32>
  %c = mill.const dense<[[1, 0], [0, 0]]> : tensor<2x2xi32>
  %y = mill.batch_to_space(%a, %b, %c)
  return %y
}

func.func @space_to_depth() -> tensor<1x1x2x8xi32> attributes {test.expected = [
  dense<[[[[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]]]> : tensor<1x1x2x8xi32>
]} {
  %a = mill.const dense<[[[[0, 1], [2, 3], [4, 5], [6, 7]], [[8, 9], [10, 11], [12, 13], [14, 15]]]]> : tensor<1x2x4x2xi32>
  %y = mill.space_to_depth(%a) {block = 2}
  return %y
}

func.func @depth_to_space() -> tensor<1x2x4x2xi32> attributes {test.expected = [
  dense<[[[[0, 1], [2, 3], [8, 9], [10, 11]], [[4, 5], [6, 7], [12, 13], [14, 15]]]]> : tensor<1x2x4x2xi32>
]} {
  %a = mill.const dense<[[[[0, 1, 2, 3, 4, 5, 6, 7], [8, 9, 10, 11, 12, 13, 14, 15]]]]> : tensor<1x1x2x8xi32>
  %y = mill.depth_to_space(%a) {block = 2}
  return %y
}

func.func @set_diag() -> tensor<2x3x2xi32> attributes {test.expected = [
  dense<[[[-1, 1], [2, -2], [4, 5]], [[-3, 7], [8, -4], [10, 11]]]> : tensor<2x3x2xi32>
]} {
  %a = mill.const dense<[[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]> : tensor<2x3x2xi32>
  %b = mill.const dense<[[-1, -2], [-3, -4]]> : tensor<2x2xi32>
  %y = mill.set_diag(%a, %b)
  return %y
}
