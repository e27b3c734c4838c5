"""Manifests, reports and bundles hand over nothing private."""

import textwrap

import pytest

import montestudy
from engine_helpers import run, toy, write
from montereport.automatic import Report
from montereport.io import credentials, manifest, migrate
from montestudy import InputError
from montestudy.cli import templates

SECRET = "hunter2-hunter2"
CONFIG = """
    import os

    BASE = 1.0  # of the spread
    PATIENT = "unused Jane"

    # twice the base
    SD = 2 * BASE
    SIZES = [2]
    SIZES.append(3)


    def configure():
        global SHIFT
        SHIFT = 4


    def draft(x):
        return "unused idea"


    configure()
    print(SD, PATIENT)
"""
STUDY = """
    \"""What the study is for.\"""

    import numpy as np
    {imports}
    from montestudy import Study, grid

    n = "unused, although an argument has its name"


    def draw(rng, n):
        {inside}
        return rng.normal({prefix}SHIFT, {prefix}SD, n)


    study = Study(
        name="toy", scenarios=grid(n={prefix}SIZES), draw=draw, methods=dict(m=np.mean), reps=3
    )
    np.savetxt(__file__ + ".unused", [1])
    if __name__ == "__main__":
        study = "unused"
"""


@pytest.mark.parametrize(
    ("imports", "inside", "prefix"),
    [
        ("import listed_config", "", "listed_config."),
        ("import listed_config as c", "", "c."),
        ("from listed_config import PATIENT, SD, SHIFT, SIZES", "", ""),
        ("from listed_config import *", "", ""),
        ("from listed_config import SIZES", "from listed_config import SD, SHIFT", ""),
    ],
)
def test_only_the_code_in_use_is_recorded_and_it_is_enough(imports, inside, prefix, tmp_path, out):
    write(tmp_path / "a" / "listed_config.py", CONFIG)
    code = STUDY.format(imports=imports, inside=inside, prefix=prefix)
    results = run(write(tmp_path / "a" / "toy.py", code), out)
    record, shown = results.record, Report(results).code()
    assert "unused" not in (out / "toy" / "manifest.json").read_text() + shown
    for kept in ("What the study is for", "# twice the base", "# of the spread"):
        assert kept in shown
    if "PATIENT" not in imports:
        write(tmp_path / "b" / "listed_config.py", record.helpers["listed_config.py"])
        again = run(write(tmp_path / "b" / "toy.py", record.code), tmp_path / "again")
        assert again.replicates.equals(results.replicates)


@pytest.mark.parametrize("kind", templates.KINDS)
def test_a_file_that_is_all_in_use_is_recorded_as_it_is(kind, tmp_path, out, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = templates.write_starter("starter", kind)
    assert run(file, out, reps=2).record.code == file.read_text()


def test_a_name_that_only_a_formula_mentions_is_recorded(tmp_path, out):
    code = """
        import pandas as pd
        from montestudy import Study
        LIMIT = 0.5
        def share(x):
            return len(pd.DataFrame({"x": x}).query("x > @LIMIT"))
        study = Study(name="toy", draw=lambda rng: rng.random(3), methods={"m": share}, reps=2)
    """
    assert "LIMIT = 0.5" in run(write(tmp_path / "toy.py", code), out).record.code


CODE_WITH_ONE = [
    f'DATABASE_PASSWORD = "{SECRET}"',
    f"password: str = '{SECRET}'",
    f'CONFIG = {{"sd": 2, "apiKey": "{SECRET}"}}',
    f'connect(user="me", passwd="{SECRET}")',
    f'os.environ["HF_TOKEN"] = "{SECRET}"',
    f'os.getenv("DB_PASS", "{SECRET}")',
    f'db_pw <- "{SECRET}"',
    f'URL = "postgresql://me:{SECRET}@db.example/trial"',
    f'connect("host=db.example password={SECRET} user=me")',
    f'connect("UID=me;PWD={SECRET};")',
    f"# password: {SECRET}",
    f'get(url, auth=("me", "{SECRET}"))',
    f'HEADERS = {{"Authorization": "Bearer {SECRET}-0"}}',
    f'client = Client("sk-{SECRET}-{SECRET}")',
]
CODE_WITH_NONE = [
    'password = os.environ["DB_PASSWORD"]',
    "connect(user=user, password=password)",
    'connect(f"postgresql://me:{password}@db.example/trial")',
    'connect(f"host=db.example password={password}")',
    'if token == "punctuation": pass',
    'token = "the"',
    'PASSWORD_VARIABLE = "DB_PASSWORD"',
    'frame.sort_values(key="treatment")',
    'low_pass = filtered("butterworth")',
    'URL = "https://example.org:8080/a@b"',
    '"""password : str"""',
]


@pytest.mark.parametrize("code", CODE_WITH_ONE)
def test_a_credential_is_hidden(code):
    hidden = credentials.hide(f"a = 1\n{code}\nb = 2", is_code=True)
    assert SECRET not in hidden
    assert hidden.startswith("a = 1\n")
    assert hidden.endswith("\nb = 2")


@pytest.mark.parametrize("code", CODE_WITH_NONE)
def test_other_code_is_left_alone(code):
    assert credentials.hide(code, is_code=True) == code


def test_a_credential_in_use_or_in_a_message_is_not_published(out):
    def connects(x, url="postgresql://me:hunter2-hunter2@db.example/trial"):
        if x[0] > 1:
            raise OSError(f"cannot reach {url}")
        return x[0]

    results = run(toy(methods={"m": connects}), out)
    assert "me:<hidden>@db.example" in results.record.code
    assert set(results.replicates.message.dropna()) == {
        "OSError: cannot reach postgresql://me:<hidden>@db.example/trial"
    }
    assert SECRET not in (out / "toy" / "manifest.json").read_text()


def test_a_credential_in_results_of_an_earlier_format_is_not_shown(out):
    fields = manifest.contents(run(toy(), out).record)
    old = {"format": 2, "code": CODE_WITH_ONE[0], "helpers": {"a.py": CODE_WITH_ONE[1]}}
    record = migrate.decode_manifest(fields | old)
    assert record.code == 'DATABASE_PASSWORD = "<hidden>"'
    assert SECRET not in record.helpers["a.py"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bundled_config.py", f'\nDATABASE_PASSWORD = "{SECRET}"'),
        ("settings.env", f"SD=2\nAPI_KEY={SECRET}\n"),
        ("settings.yml", f"sd: 2\r\npassword: {SECRET}\r\n"),
        ("settings.json", f'{{"sd": 2,\n"client_secret": "{SECRET}"}}'),
    ],
)
def test_a_bundle_stops_on_a_credential(name, text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(text, newline="")
    uses = "import bundled_config\nINPUTS = []" if name.endswith(".py") else f"INPUTS = [{name!r}]"
    code = """
        from montestudy import Study
        study = Study(
            name="toy", draw=lambda rng: rng.random(), methods={"m": abs}, inputs=INPUTS, reps=2
        )
    """
    run(write(tmp_path / "toy.py", uses + textwrap.dedent(code)), "data")
    with pytest.raises(InputError, match=rf"a key in {name} \(line 2\)") as refusal:
        montestudy.bundle("toy", "a.zip", format="none")
    assert SECRET not in str(refusal.value)
    assert not list(tmp_path.glob("*.zip"))
    assert montestudy.bundle("toy", "a.zip", format="none", allow=[name]).exists()
    assert capsys.readouterr().err.splitlines()[1:] == ["  toy.py", f"  {name}"]
