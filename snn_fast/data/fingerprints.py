"""Molecules to Morgan fingerprints, through RDKit."""

from collections.abc import Sequence

import numpy as np

from ..runtime.arrays import Array
from ..runtime.extras import need
from .conversion import Misfit

RADIUS, N_BITS = 2, 2048


def fingerprints(
    texts: Sequence[str], skip_invalid: bool, is_sdf: bool = False
) -> tuple[Array, Array | None]:
    """Packed bits, lowest first, and whether each text was a molecule, or None if all were."""
    chem = need("rdkit.Chem", "chem")
    generators = need("rdkit.Chem.rdFingerprintGenerator", "chem")
    generator = generators.GetMorganGenerator(radius=RADIUS, fpSize=N_BITS)
    as_text = need("rdkit.DataStructs", "chem").BitVectToFPSText
    parse = chem.MolFromMolBlock if is_sdf else chem.MolFromSmiles
    prints, is_valid = [], np.ones(len(texts), bool)
    with need("rdkit.rdBase", "chem").BlockLogs():
        for row, text in enumerate(texts):
            molecule = parse(text) if is_sdf or text.isascii() else None
            if molecule is not None and molecule.GetNumAtoms():
                prints.append(bytes.fromhex(as_text(generator.GetFingerprint(molecule))))
            elif skip_invalid:
                is_valid[row] = False
            else:
                shown = text.partition("\n")[0]
                raise Misfit(
                    row,
                    f"has a molecule that RDKit cannot read, {shown!r:.60}; correct it, or pass"
                    " --skip-invalid to the command to label it -1",
                )
    rows = np.frombuffer(b"".join(prints), np.uint8).reshape(len(prints), N_BITS // 8)
    return rows, None if is_valid.all() else is_valid
