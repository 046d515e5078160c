"""Draws 64 digits of 8x8 pixels, as samples for `examples/digits`, and saves them as `examples/digits.npz`."""

from pathlib import Path

import numpy as np

GLYPHS = """
.##. ..#. .##. ###. ..#. #### .##. #### .##. .##.
#..# .##. #..# ...# .#.. #... #... ...# #..# #..#
#..# ###. ...# ..#. #..# #... #... ...# #..# #..#
#..# .##. ..#. .##. #..# ###. #... .### .##. .###
#..# .##. .#.. ...# #### ...# ###. ###. .##. ...#
#..# .##. #... ...# ..#. ...# #..# .#.. #..# ...#
#..# .##. #... ...# ..#. ...# #..# .#.. #..# ...#
.##. .##. #### ###. ..#. ###. .##. #... .##. ###.
"""


def main() -> None:
    strokes = np.array([[[mark == "#" for mark in part] for part in row.split()] for row in GLYPHS.split("\n") if row])
    digits = np.pad(strokes.swapaxes(0, 1), [(0, 0), (0, 0), (2, 2)])[np.arange(64) % 10]
    random = np.random.default_rng(0)
    smears = (np.roll(digits, shift, 2) * random.uniform(0, 0.6, digits.shape) for shift in (-1, 1))
    ink = np.clip(digits * random.uniform(0.6, 1, digits.shape) + sum(smears), 0, 1)
    images = (np.round(ink * 16) / 16).astype(np.float32)
    np.savez_compressed(Path(__file__).with_name("digits.npz"), image=images[..., None])


if __name__ == "__main__":
    main()
