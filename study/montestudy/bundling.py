"""Write one archive with all that a reviewer needs to read a study, and to verify it."""

import importlib.metadata
import shlex
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from montereport.io import manifest as manifests
from montereport.io.manifest import Manifest
from montereport.results import Results
from montestudy import reporting
from montestudy.engine.rlang.installation import is_of_r
from montestudy.errors import InputError


def write(results: Results, formats: Sequence[str], to: Path) -> list[str]:
    """Paths are from the working folder, as those of a study's inputs are. Gives warnings."""
    record, data = results.record, f"data/{results.name}"
    if not (record.file or record.built_in):
        raise InputError("A bundle needs the study's file. Put it in one, and run that.")
    own = {_inside(path): Path(path) for path in (*record.sources, *record.inputs)}
    portable = _without_paths(record, data)
    tables = {f"{data}/{name}": results.folder / name for name in record.files}
    texts = {
        "README.md": _readme(portable),
        "requirements.txt": "".join(f"{line}\n" for line in _requirements(record)),
        f"{data}/{manifests.FILE}": manifests.encode(portable).decode(),
    }
    for name in own.keys() & texts.keys():
        raise InputError(f"The study's {name} has the name of a file that a bundle adds.")
    with tempfile.TemporaryDirectory(prefix="montestudy-") as scratch:
        pages = (
            reporting.render([results], formats, Path(scratch), is_alone=True) if formats else []
        )
        files = own | tables | {f"report{page.suffix}": page for page in pages}
        _zip(to, results.name, files, texts)
        readable = (name for name in files if name.lower().endswith((".py", ".r", ".html")))
        read = {name: files[name].read_bytes() for name in readable}
    read |= {name: text.encode() for name, text in texts.items()}
    read["a failure's message"] = "".join(results.failures.message.dropna()).encode()
    places = [str(path).encode() + b"/" for path in (Path.cwd(), Path.home()) if path.name]
    naming = [name for name, content in read.items() if any(at in content for at in places)]
    return [f"Your code puts a path of this machine in {', '.join(naming)}."] if naming else []


def _inside(path: str) -> str:
    file = Path(path).resolve()
    if not file.is_relative_to(Path.cwd()):
        raise InputError(
            f"The study uses {file}, which is outside the working folder. Run and bundle it from a "
            "folder that holds all its files."
        )
    return file.relative_to(Path.cwd()).as_posix()


def _without_paths(record: Manifest, data: str) -> Manifest:
    return msgspec.structs.replace(
        record,
        file=record.file and _inside(record.file),
        folder=data,
        sources={_inside(path): at for path, at in record.sources.items()},
        inputs={_inside(path): at for path, at in record.inputs.items()},
    )


def _requirements(record: Manifest) -> Iterable[str]:
    """By the names under which they are installed, such as scikit-learn for sklearn."""
    packages = importlib.metadata.packages_distributions()
    yield f"# Python {record.libraries['python']}"
    yield f"montestudy{'[r]' * ('R' in record.libraries)}=={record.montestudy}"
    for library, version in sorted(record.libraries.items()):
        if is_of_r(library):
            yield f"# {library} {version}"
        elif library in packages:
            yield f"{packages[library][0]}=={version}"


def _readme(record: Manifest) -> str:
    target = shlex.quote(record.file or record.name)
    _, _, _, *options = shlex.split(str(record.command))
    in_r = [f"{name} {number}" for name, number in record.libraries.items() if is_of_r(name)]
    needs_r = f"\nSome methods are in R. Install these first: {', '.join(in_r)}." * bool(in_r)
    return f"""\
# {record.name}

A Monte Carlo study, made with montestudy {record.montestudy} on {record.machine}.
Its results are the tables in `data/{record.name}/`, and any report is beside this file.{needs_r}

These commands run the study's code, so read that first. Give them in this folder.

    pip install -r requirements.txt   # after `pip install .` in montestudy's source
    study verify {target}             # computes a sample again. Add --all for every row
    study summary {record.name}
    study run {target} {shlex.join(options)} --out again

The same libraries on the same kind of processor give the same bits. Others may round otherwise.
"""


def _zip(to: Path, top: str, files: dict[str, Path], texts: dict[str, str]) -> None:
    """Whole or not at all."""
    if to.resolve() in {path.resolve() for path in files.values()}:
        raise InputError(f"{to} is one of the study's own files.")
    part = to.with_name(f".{to.name}.part")
    try:
        to.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(part, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name, path in files.items():
                archive.write(path, f"{top}/{name}")
            for name, text in texts.items():
                archive.writestr(f"{top}/{name}", text)
        part.replace(to)
    except OSError as error:
        raise InputError(f"Cannot write {to}: {error}.") from None
    finally:
        part.unlink(missing_ok=True)
