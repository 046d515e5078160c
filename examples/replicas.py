"""Trains a linear model on four devices: TensorFlow describes a step, litemill compiles it, and PJRT runs it.

Usage: python examples/replicas.py [PATH_TO_LITEMILL]. Needs TensorFlow and JAX, and no accelerator.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorflow as tf
from jax.extend import backend

REPLICAS = 4
BATCH = 8
FEATURES = 3

Array = np.ndarray[Any, Any]


def training_graph() -> Any:
    """A step of gradient descent in which each replica has its own batch, and all share the gradients."""
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        weights = v1.get_variable("weights", [FEATURES, 1], use_resource=True)

        def step(x: Any, y: Any) -> Any:
            loss = tf.reduce_mean(tf.square(tf.matmul(x, weights) - y))
            gradient = v1.tpu.cross_replica_sum(tf.gradients(loss, weights)[0]) / REPLICAS
            update = v1.train.GradientDescentOptimizer(0.25).apply_gradients([(gradient, weights)])
            with tf.control_dependencies([update]):
                return tf.identity(loss)

        inputs = [
            [
                v1.placeholder(tf.float32, [BATCH, size], f"{name}{replica}")
                for name, size in [("x", FEATURES), ("y", 1)]
            ]
            for replica in range(REPLICAS)
        ]
        for replica, (loss,) in enumerate(v1.tpu.replicate(step, inputs)):
            tf.identity(loss, f"loss{replica}")
    return graph.as_graph_def()


def compile_graph(litemill: str | Path, graph: Any, outputs: Sequence[str]) -> str:
    """One replica's program, as StableHLO text."""
    with tempfile.TemporaryDirectory() as folder:
        source, module = Path(folder, "graph.pb"), Path(folder, "replica.mlir")
        source.write_bytes(graph.SerializeToString())
        flags = ["--to", "stablehlo", "--outputs", ",".join(outputs)]
        subprocess.run([litemill, "convert", source, "-o", module, *flags], check=True)
        return module.read_text()


class Program:
    """A module that is loaded on `REPLICAS` devices."""

    def __init__(self, module: str | bytes) -> None:
        client = backend.get_backend("cpu")
        self.devices = client.devices()[:REPLICAS]
        options = backend.get_compile_options(num_replicas=REPLICAS, num_partitions=1)
        self.executable = client.compile_and_load(module, self.devices, options)

    def __call__(self, *arguments: Sequence[Array]) -> list[list[Array]]:
        """Each argument and each result has one value for each replica."""
        mesh = jax.NamedSharding(jax.sharding.Mesh(self.devices, ["replica"]), jax.P())
        shards = [list(map(jax.device_put, values, self.devices)) for values in arguments]
        arrays = [jax.make_array_from_single_device_arrays(parts[0].shape, mesh, parts) for parts in shards]
        results = self.executable.execute_sharded(arrays).disassemble_into_single_device_arrays()
        return [[np.asarray(part) for part in result] for result in results]


def main() -> None:
    jax.config.update("jax_num_cpu_devices", REPLICAS)
    litemill = sys.argv[1] if len(sys.argv) > 1 else "litemill"
    step = Program(compile_graph(litemill, training_graph(), [f"loss{replica}" for replica in range(REPLICAS)]))

    random, truth = np.random.default_rng(0), np.array([[1], [-2], [3]], np.float32)
    weights: list[Array] = [np.zeros_like(truth)] * REPLICAS
    for _ in range(20):
        batches = [random.standard_normal((BATCH, FEATURES), np.float32) for _ in range(REPLICAS)]
        losses, weights = step(batches, [x @ truth for x in batches], weights)
    print(f"loss {np.mean(losses):.6f}, weights {weights[0].ravel().round(2)}")


if __name__ == "__main__":
    main()
