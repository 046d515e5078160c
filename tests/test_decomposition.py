"""`--decompose`: a model with an operator that TensorFlow itself does not have converts by its definition."""

import tensorflow as tf
from harness import assert_close, convert, floats, frozen, refusal, trace

DEFINITIONS = """
tfr.func @tf__addons_mish(%x: !tfr.tensor) -> !tfr.tensor {
  %soft = tfr.call @tf__softplus(%x) : (!tfr.tensor) -> !tfr.tensor
  %gate = tfr.call @tf__tanh(%soft) : (!tfr.tensor) -> !tfr.tensor
  %y = tfr.call @tf__mul(%x, %gate) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

tfr.func @tf__to_real(%x: !tfr.tensor) -> !tfr.tensor {
  %scale, %zero = tfr.quant_qparam(%x) : (!tfr.tensor) -> (!tfr.tensor, !tfr.tensor)
  %raw = tfr.quant_raw_data(%x) : (!tfr.tensor) -> !tfr.tensor
  %wide = tfr.call @tf__cast(%raw) {DstT = i32} : (!tfr.tensor) -> !tfr.tensor
  %steps = tfr.call @tf__sub(%wide, %zero) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  %real = tfr.call @tf__cast(%steps) {DstT = f32} : (!tfr.tensor) -> !tfr.tensor
  %y = tfr.call @tf__mul(%real, %scale) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}
"""
X = floats(3, 5)


def with_custom(function, stand_in, custom):
    """The frozen form of `function`, with the operator `custom` on the first input of each `stand_in`."""
    graph, *names = frozen(trace(function, [X]))
    for node in graph.node:
        if node.op == stand_in:
            node.op = custom
            del node.input[1:]
    return graph, *names


def test_mish_converts_and_the_refusal_points_the_way(tmp_path):
    model = with_custom(lambda x: tf.sin(x * 2), "Sin", "Addons>Mish")
    assert "--decompose" in refusal(*model)
    (tmp_path / "ops.mlir").write_bytes(b"\xef\xbb\xbf" + DEFINITIONS.replace("\n", "\r\n").encode())
    [got] = convert(*model, "--decompose", tmp_path / "ops.mlir").run(X)
    assert_close(got, X * 2 * tf.tanh(tf.nn.softplus(X * 2)))


def test_a_quantized_operand_tells_its_scale(tmp_path):
    def there_and_back(x):
        grid = {"scales": 0.03, "zero_points": 7, "quantization_min_val": -128, "quantization_max_val": 127}
        stored = tf.raw_ops.UniformQuantize(input=x, Tout=tf.qint8, **grid)
        return tf.raw_ops.UniformDequantize(input=stored, Tout=tf.float32, **grid)

    (tmp_path / "ops.mlir").write_text(DEFINITIONS)
    [got] = convert(
        *with_custom(there_and_back, "UniformDequantize", "ToReal"), "--decompose", tmp_path / "ops.mlir"
    ).run(X)
    assert_close(got, there_and_back(X))


def test_a_mistake_is_reported_at_its_line(tmp_path):
    (tmp_path / "ops.mlir").write_text(DEFINITIONS.replace("tf__tanh", "tf__tahn"))
    assert "ops.mlir:4:" in refusal(*with_custom(tf.sin, "Sin", "Addons>Mish"), "--decompose", tmp_path / "ops.mlir")
