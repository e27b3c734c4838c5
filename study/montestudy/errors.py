"""The two ways in which a command fails, each with a message meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The declaration, an option or a file is wrong. The command line exits with status 2.

    Examples
    --------
    >>> import montestudy
    >>> montestudy.grid(n=[])
    Traceback (most recent call last):
    montestudy.errors.InputError: 'n' has no level.
    """


class RunError(RuntimeError):
    """A run or a report could not be finished. The command line exits with status 1.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"bad": len})
    >>> try:
    ...     montestudy.run(study, jobs=1, quiet=True)
    ... except montestudy.RunError as error:
    ...     print(str(error).splitlines()[0])
    Method 'bad' fails every time, so the run was stopped.
    """


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = {str(choice).lower(): str(choice) for choice in known}
    nearest = get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{choices[nearest[0]]}'?" if nearest else ""
    listed = f"Choose from: {', '.join(choices.values())}." if choices else "There are none."
    return InputError(f"Unknown {what} '{name}'.{hint} {listed}")
