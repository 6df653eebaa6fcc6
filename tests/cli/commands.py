"""Small tables whose clusters are known, for the tests of the command."""

import io

import numpy as np
import pandas as pd

from snn_fast import SNN

rng = np.random.default_rng(0)
POINTS = (rng.normal(size=(150, 2)) + 9 * rng.integers(3, size=(150, 1))).round(3)
LABELS = SNN().fit_predict(POINTS).tolist()
ROWS = [f"{x},{y}" for x, y in POINTS]
CLEAN = "\n".join(["x,y", *ROWS]) + "\n"

GROUPS = np.arange(150) % 3
# Income alone, which has by far the largest numbers, has no groups.
CUSTOMERS = pd.DataFrame(
    {
        "age": rng.normal(np.array([25, 45, 65])[GROUPS], 1.5).round(1),
        "income": rng.uniform(30_000, 70_000, 150).round(2),
        "spending": rng.normal(np.array([80, 20, 50])[GROUPS], 2).round(1),
    }
)


def with_row(number, text):
    return "\n".join(["x,y", *ROWS[:number], text, *ROWS[number:]])


def table_in(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def labels_in(text):
    return table_in(text).label.astype(int).tolist()
