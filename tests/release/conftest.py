import shutil

import numpy as np
import pandas as pd
import pytest

from release.support import HERE


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's working folder, with their studies and two tables."""
    folder = tmp_path_factory.mktemp("project")
    for file in (HERE / "programs").glob("*.py"):
        shutil.copy(file, folder)
    (folder / "shift.txt").write_text("0.5\n")

    rng = np.random.default_rng(1)
    rows = [(n, k, model) for n in (50, 200) for k in range(30) for model in ("crude", "ajusté")]
    estimates = pd.DataFrame(rows, columns=["n", "dataset", "model"])
    b = (rng.random(len(rows)) * 0.6 + 0.2).round(3)
    estimates = estimates.assign(b=b, s=0.125, dof=9, theta=0.5, p=rng.random(len(rows)).round(3))
    estimates = estimates.assign(lo=(b - 0.25).round(3), hi=(b + 0.25).round(3))

    y = np.arange(60) % 2
    cases = pd.DataFrame((rng.normal(size=(60, 3)) + y[:, None]).round(3), columns=["u", "v", "w"])
    cases = cases.assign(site=rng.integers(1, 4, 60), kind=np.array(["bénin", "malin"])[y])

    for name, table in {"estimates": estimates, "cases": cases}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
        text = "A title\n" + table.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
        (folder / f"{name}.txt").write_bytes(text.encode("cp1252"))
        with pd.ExcelWriter(folder / f"{name}.xlsx") as book:
            table.head(24).to_excel(book, sheet_name="pilot", index=False)
            table.to_excel(book, sheet_name="final", index=False)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield folder
