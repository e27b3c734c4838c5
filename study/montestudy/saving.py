"""Write results to one file, in the format that its suffix names."""

import shutil
import tempfile
from pathlib import Path

from montereport.errors import RenderError
from montereport.results import Results
from montestudy.errors import InputError, RunError

SUFFIXES = (".parquet", ".csv", ".md", ".tex", ".html", ".pdf")


def check(to: Path, *read: object) -> None:
    """Refuse a wrong destination before any work is done. `read` are the inputs."""
    if to.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {to}: the name must end in {', '.join(SUFFIXES)}.")
    if to.is_dir():
        raise InputError(f"Cannot write {to}: it is a folder.")
    for source in (Path(source) for source in read if isinstance(source, str | Path)):
        if to.exists() and source.exists() and to.samefile(source):
            raise InputError(
                f"Writing {to} would replace the table that is read. Use another name."
            )


def save(results: Results, to: Path) -> None:
    check(to, *results.folder.glob("*.parquet"))
    try:
        to.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            shutil.copyfile(_write(results, Path(folder) / f"summary{to.suffix.lower()}"), to)
    except RenderError as error:
        raise RunError(str(error)) from None
    except OSError as error:
        raise InputError(f"Cannot write {to}: {error.strerror}.") from None


def _write(results: Results, draft: Path) -> Path:
    if draft.suffix == ".parquet":
        return results.folder / "summary.parquet"
    if draft.suffix in (".html", ".pdf"):
        from montestudy import api

        return api.report(results, format=draft.suffix[1:], to=draft.parent)[0]
    from montereport.exports import export

    return export(results, draft)
