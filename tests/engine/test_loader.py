import pytest

from engine_helpers import write
from montestudy import InputError
from montestudy.engine import loader


def load_file(path):
    return loader.load_file(path).study


START = "from montestudy import Study, grid\n"
STUDY = "Study(name='{}', draw=lambda rng: 0, methods={{'m': {}}})\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def f(:\n", "toy.py, line 2: SyntaxError"),
        ("\nimport absent_module\n", "toy.py, line 3: ModuleNotFoundError"),
        ("raise SystemExit(3)\n", "toy.py, line 2: SystemExit"),
        ("Study(name='a')\n", "toy.py, line 2: TypeError.*'draw' and 'methods'"),
        ("grid(n=[])\n", "toy.py, line 2: 'n' has no level"),
        ("def m(x, k): ...\n" + STUDY.format("a", "m"), "toy.py, line 2: the parameter 'k'"),
        ("import aid\n", "aid.py, line 1: ZeroDivisionError"),
        ("", "declares no study"),
        (f"a = {STUDY.format('a', 'abs')}b = {STUDY.format('b', 'abs')}", r"studies \(a, b\)"),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(text, message, tmp_path):
    write(tmp_path / "aid.py", "1 / 0")
    with pytest.raises(InputError, match=message):
        load_file(write(tmp_path / "toy.py", START + text))


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.py"):
        load_file(tmp_path / "absent.py")


def test_two_folders_keep_their_own_helpers(tmp_path):
    for k in (1, 2):
        write(tmp_path / str(k) / "aid.py", f"def m(x): return {k}")
        text = f"{START}import aid\nstudy = {STUDY.format('a', 'aid.m')}"
        assert load_file(write(tmp_path / str(k) / "toy.py", text)).methods["m"](0) == k


def test_a_file_may_extend_an_imported_study(tmp_path):
    write(tmp_path / "base.py", f"{START}study = {STUDY.format('a', 'abs')}")
    file = write(tmp_path / "toy.py", "from base import study\nmine = study.replace(name='b')")
    assert load_file(file).name == "b"
