"""Random nests of loops, branches and arrays. `LITEMILL_PROGRAMS=500` tries more of them."""

import os
import random

import numpy as np
import pytest
import tensorflow as tf
from harness import check, floats

MAX_DEPTH = 2


def program(seed):
    """A function of `x[rows, 2]` and a count. Its state is three tensors like `x`, one that changes its number of
    rows, a number below four, an array of four elements like `x`, one that grows, and one of uneven elements."""
    choose = random.Random(seed).choice

    def block(state, x, depth):
        for _ in range(choose([1, 2, 3]) + 2 * (depth == 0)):
            kinds = [simple, simple, arrays] + [loop, branch] * (depth < MAX_DEPTH)
            state = {**state, **choose(kinds)(state, x, depth)}
        return state

    def simple(s, x, _):
        p, q = s[choose("abc")], choose([x, *(s[name] for name in "abc")])
        return choose([
            lambda: {choose("abc"): tf.sin(p) + q * 0.5},
            lambda: {choose("abc"): q},
            lambda: {choose("abc"): tf.ones_like(x)},
            lambda: {choose("abc"): tf.cos(x) * 2},
            lambda: {"a": s["b"], "b": s["a"]},
            lambda: {choose("abc"): p + tf.sin(tf.reduce_sum(s["rows"], 0))},
            lambda: {"rows": tf.concat([s["rows"], q[:1]], 0)},
            lambda: {"rows": s["rows"][1:]},
            lambda: {"rows": q[: s["n"]]},
            lambda: {"n": (s["n"] + choose([1, 3])) % 4},
            lambda: {"n": tf.constant(choose([0, 1, 3]))},
            lambda: {"n": tf.shape(s["rows"])[0] % 4},
        ])()  # fmt: skip

    def arrays(s, x, _):
        p, at = s[choose("abc")], choose([s["n"], 0, 3])
        return choose([
            lambda: {"fixed": s["fixed"].write(at, p)},
            lambda: {choose("abc"): tf.reshape(s["fixed"].read(at), tf.shape(x))},
            lambda: {"growing": s["growing"].write(s["growing"].size(), p[0])},
            lambda: {"growing": s["growing"].write(at, p[-1])},
            lambda: {"rows": s["growing"].stack()},
            lambda: {"uneven": s["uneven"].write(at % 2, s["rows"])},
            lambda: {"rows": s["uneven"].read(at % 2)},
        ])()  # fmt: skip

    def loop(s, x, depth):
        count = choose([s["n"], s["n"], 0, 1, 2, tf.shape(x)[0]])
        shapes = {name: tf.TensorShape([None, 2]) for name in ("a", "b", "c", "rows")}
        shapes = {**dict.fromkeys(s, tf.TensorShape(None)), **shapes, "n": tf.TensorShape([])}

        def step(i, s):
            return i + 1, block({**s, "n": choose([s["n"], i % 4])}, x, depth + 1)

        return tf.while_loop(lambda i, _: i < count, step, (0, s), shape_invariants=(tf.TensorShape([]), shapes))[1]

    def branch(s, x, depth):
        condition = choose([s["n"] > 1, s["n"] % 2 == 0, x[0, 0] > 0])
        return tf.cond(
            condition, lambda: block(s, x, depth + 1), lambda: choose([block, lambda *_: s])(s, x, depth + 1)
        )

    def run(x, n):
        options = {"dtype": tf.float32, "clear_after_read": False}
        uneven = tf.TensorArray(size=2, infer_shape=False, element_shape=[None, 2], **options)
        state = {"a": x, "b": x * 2, "c": x - 1, "rows": choose([x, tf.zeros([0, 2]), tf.ones([1, 2])]), "n": n}
        state["fixed"] = tf.TensorArray(size=4, **options).write(0, x)
        state["growing"] = tf.TensorArray(size=0, dynamic_size=True, element_shape=[2], **options)
        state["uneven"] = uneven.write(0, x).write(1, x[1:])
        s = block(state, x, 0)
        outputs = [s[name] for name in ("a", "b", "c", "rows", "n")]
        outputs += [s["fixed"].stack(), s["growing"].stack(), s["uneven"].concat()]
        return [y for y in outputs if choose([True, False])] or outputs

    return run


@pytest.mark.parametrize("seed", range(int(os.environ.get("LITEMILL_PROGRAMS", "12"))))
def test_random_program(seed):
    rows = [2, 2, 2, 2] if seed % 2 else [2, 1, 3, 2]
    calls = [[floats(count, 2, seed=n), np.int32(n)] for n, count in enumerate(rows)]
    check(program(seed), *calls[3], also=calls)
