import os

# Before TensorFlow loads: oneDNN rounds differently from its own kernels, which are the oracle.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import pytest

pytest.register_assert_rewrite("harness", "keras_harness")
