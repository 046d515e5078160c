"""Each kind of file that users type gives the same model however their editor saves it, and wherever."""

import shutil

import pytest
from harness import ROOT, convert

EXAMPLE = ROOT / "examples/digits"
GRAPH = """# Modèle
node { name: "entrée" op: "Placeholder"
  attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: 2 } } } }
}
node { name: "y" op: "%s" input: "entrée" attr { key: "T" value { type: DT_FLOAT } } }  # Fin
"""
MODULE = """// Modèle
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.tanh %x : tensor<2xf32>
  return %y : tensor<2xf32>
}  // Fin
"""
DEFINITION = """// Définition
tfr.func @tf__squash(%x: !tfr.tensor) -> !tfr.tensor {
  %y = tfr.call @tf__tanh(%x) : (!tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}  // Fin
"""
RECIPE = """# Réglages
quantize = "int8"
calibration = "mes échantillons.npz"

[[layer]]
match = "dense"
precision = "float32"  # Fin
"""
KINDS = {
    "pbtxt": (GRAPH % "Tanh", lambda file: [file]),
    "mlir": (MODULE, lambda file: [file]),
    "tfr": (DEFINITION, lambda file: [file.with_name("custom.pbtxt"), "--decompose", file]),
    "toml": (RECIPE, lambda file: [EXAMPLE, "--recipe", file]),
}
SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no last newline": str.rstrip,
    "all": lambda text: "\ufeff" + text.rstrip().replace("\n", "\r\n"),
}


def converted(folder, kind, save):
    folder.mkdir()
    shutil.copy(ROOT / "examples/digits.npz", folder / "mes échantillons.npz")
    (folder / "custom.pbtxt").write_bytes((GRAPH % "Squash").encode())
    (text, arguments), file = KINDS[kind], folder / f"{folder.name}.{kind}"
    file.write_bytes(save(text).encode())
    return convert(*arguments(file)).content


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_reads_the_same_as_a_clean_one(kind, saving, tmp_path):
    assert converted(tmp_path / "déjà vu", kind, SAVINGS[saving]) == converted(tmp_path / "plain", kind, str)
