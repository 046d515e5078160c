import os

# Before TensorFlow loads: oneDNN rounds differently from its own kernels, which are the oracle.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
# Before JAX loads: replicas need a device each.
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import pytest

pytest.register_assert_rewrite("harness", "keras_harness")
