"""Write the reference pages: api.md, api/*.md and commands.md.

They are made from the signatures and numpydoc docstrings of the public names, and from the help of
the `study` command. `make docs` runs this, and tests/test_docs.py checks that they are current.
To make a name or a member public, list it in `topics`.
"""

import dataclasses
import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import typer

import montereport
import montestudy
from montestudy import catalog, cli, models, testing

DOCS = Path(__file__).resolve().parent
NOTICE = (
    "<!-- Written by docs/make_reference.py. Edit the docstrings, and run `make docs`. -->\n"
    "<!-- fmt:off -->"  # or ruff would reformat the examples
)
LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
WIDTH = 100


class Entry(NamedTuple):
    """A public function or class, with the names of its public methods and attributes."""

    name: str  # with its module, if users import it
    value: Any
    members: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        return self.name.removeprefix("montestudy.").removeprefix("models.")

    @property
    def is_importable(self) -> bool:
        return "." in self.name

    def methods(self) -> dict[str, Any]:
        members = {name: getattr(self.value, name, None) for name in self.members}
        return {name: member for name, member in members.items() if inspect.isfunction(member)}

    def attributes(self) -> dict[str, str]:
        """The descriptions under Attributes, and those of properties that have their own."""
        described = items(sections(self.value).get("Attributes", ""))
        for name in self.members:
            member = inspect.getattr_static(self.value, name, None)
            is_property = isinstance(member, property | cached_property)
            if is_property and member.__doc__ and name not in names_in(described):
                described[name] = sections(member)[""]
        return described


class Topic(NamedTuple):
    title: str
    introduction: str
    entries: list[Entry]


def public(module: Any, name: str, members: str = "") -> Entry:
    return Entry(f"{module.__name__}.{name}", getattr(module, name), tuple(members.split()))


def several(module: Any, names: str) -> list[Entry]:
    return [public(module, name) for name in names.split()]


def returned_by(function: Any, members: str) -> Entry:
    """A class that users receive, alone or in a list, and never import."""
    annotation = inspect.signature(function, eval_str=True).return_annotation
    (returned,) = typing.get_args(annotation) or (annotation,)
    return Entry(returned.__name__, returned, tuple(members.split()))


def base_of(subclass: type, members: str) -> Entry:
    """A base class, under which the members that several public classes share are described."""
    (base,) = subclass.__bases__
    return Entry(base.__name__, base, tuple(members.split()))


def topics() -> dict[str, Topic]:
    """The public API, by the name of its page."""
    return {
        "declaring": Topic(
            "Declaring a study",
            "The guide is [Declaring a study](../declaring.md).",
            [
                public(montestudy, "Study", "replace with_levels with_methods factors"),
                public(montestudy, "grid"),
                returned_by(montestudy.grid, "where"),
                *several(
                    montestudy, "space interval named vary r_method calibrate expectation posterior"
                ),
                public(catalog, "get"),
            ],
        ),
        "running": Topic(
            "Running and reporting",
            "The guide is [Runs](../runs.md). Most of these functions are also "
            "[commands](../commands.md).",
            [
                *several(montestudy, "run plan solve worst"),
                public(testing, "assert_measure"),
                *several(montestudy, "load report replay"),
                returned_by(
                    montestudy.replay, "scenario rep data setup stages outcomes warnings errors"
                ),
                public(montestudy, "status"),
                returned_by(montestudy.status, "name state detail"),
                *several(montestudy, "prune shard merge bundle verify"),
                returned_by(montestudy.verify, "verdict rows differences notes"),
                *several(montestudy, "summarise compare InputError RunError"),
            ],
        ),
        "results": Topic(
            "Results",
            "The guides are [Working with results](../results.md) and "
            "[Tables and figures](../tables-and-figures.md).",
            [
                public(
                    montestudy,
                    "Results",
                    "cells at where exclude keep_all table plot explain explore "
                    "summary contrasts claims failures warnings replicates timing verdicts "
                    "scenarios setup rank_tests "
                    "exhibits name factors methods folder manifest",
                ),
                public(
                    montestudy,
                    "Cell",
                    "but values labels mean variance mse quantile share_below share_best minimum "
                    "measure theory levels reps",
                ),
                public(montestudy, "Estimate", "of log exp value mcse lower upper"),
                *several(montestudy, "slope Measure Exclude"),
                returned_by(montestudy.Results.table, "save to_frame"),
                *several(montestudy, "figures export"),
                *several(montereport, "load ResultsError RenderError"),
            ],
        ),
        "claims": Topic(
            "Claims",
            "The guide is [Claims and verdicts](../verdicts.md).",
            [
                public(montestudy, "Claims", "add observe control"),
                *several(montestudy, "equals reproduces above below Check"),
            ],
        ),
        "models": Topic(
            "Models",
            "The guide is [Problems, learners and risk](../models.md).",
            [
                *several(models, "scored two_classes"),
                public(models, "GaussianClasses", "draw"),
                *several(models, "Regression DeterministicLabels"),
                base_of(models.GaussianClasses, "draw bayes_loss conditional points loss classes"),
                public(models, "Sample", "x y seed problem"),
                *several(models, "ZeroOne Costs LogLoss Squared Absolute Huber"),
                base_of(models.Squared, "__call__ expected best"),
                *several(models, "lda qda naive_bayes shrunken_lda robust_lda"),
                returned_by(models.lda, "predict posterior boundary with_priors"),
                *several(models, "logistic penalised_logistic robust_logistic"),
                returned_by(
                    models.logistic, "predict posterior boundary slope intercept quadratic"
                ),
                public(models, "NadarayaWatson", "fit predict"),
                public(models, "NadarayaWatsonClassifier", "fit predict predict_proba"),
                *several(models, "ols glm"),
            ],
        ),
    }


# Reading docstrings


def sections(value: Any) -> dict[str, str]:
    """A docstring's sections by title. The text before the first has the title ""."""
    text = inspect.getdoc(value) or ""
    parts = ["", *re.split(r"^(\w[\w ]*)\n-{3,}$", text, flags=re.MULTILINE)]
    return {title: body.strip("\n") for title, body in zip(parts[::2], parts[1::2], strict=True)}


def items(section: str) -> dict[str, str]:
    """A section such as Parameters, from each heading line to the indented text under it."""
    pairs = re.findall(r"^(\S.*)((?:\n(?: .*)?$)*)", section, re.MULTILINE)
    return {heading: textwrap.dedent(body).strip("\n") for heading, body in pairs}


def names_in(described: dict[str, str]) -> set[str]:
    """The names in headings such as `lower, upper : float` and `**levels`."""
    return {name for heading in described for name in re.findall(r"\w+", heading.split(":")[0])}


def parameters(value: Any) -> list[inspect.Parameter]:
    if inspect.isclass(value) and issubclass(value, list):  # Claims, which starts empty
        return []
    by_name = inspect.signature(value).parameters
    return [parameter for name, parameter in by_name.items() if name != "self"]


# Writing Markdown


def signature(name: str, value: Any) -> str:
    """The call with its defaults. Annotations are left out, since they name internal types."""
    factories = {}
    if dataclasses.is_dataclass(value):
        factories = {field.name: field.default_factory for field in dataclasses.fields(value)}
    shown = []
    for parameter in parameters(value):
        factory = factories.get(parameter.name, dataclasses.MISSING)
        default = parameter.default if factory is dataclasses.MISSING else factory()
        shown.append(parameter.replace(annotation=parameter.empty, default=default))
    call = textwrap.fill(
        f"{name}{inspect.Signature(shown)}", WIDTH, subsequent_indent="    ", break_on_hyphens=False
    )
    return f"```text\n{call}\n```"


def bullets(described: dict[str, str], are_named: bool) -> str:
    lines = []
    for heading, description in described.items():
        names, _, kind = (part.strip() for part in heading.partition(" :"))
        if not (description or are_named):  # a sentence, and not a type
            lines.append(f"- {heading}")
            continue
        label = ", ".join(f"`{name}`" for name in names.split(", ")) if are_named or kind else names
        if kind:
            label += f" ({kind})"
        lines.append(f"- {label}: {textwrap.indent(description, '  ').lstrip()}")
    return "\n".join(lines)


def fenced(text: str) -> str:
    """The text with each paragraph of doctests as a code block."""
    text = re.sub(r" *# doctest: .*", "", text)
    text = re.sub(r"^>>> .*(?:\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.MULTILINE)
    return text.replace("\n```\n\n```pycon\n", "\n\n").replace("<BLANKLINE>", "")


def described(value: Any, attributes: dict[str, str]) -> Iterator[str]:
    """The paragraphs that a docstring becomes, with its examples last."""
    parts = sections(value)
    examples = parts.pop("Examples", "")
    yield fenced(parts.pop(""))
    if attributes:
        parts["Attributes"] = ""
    for title, body in parts.items():
        yield f"**{title}**"
        if title == "Attributes":
            yield bullets(attributes, are_named=True)
        elif title in LISTS:
            yield bullets(items(body), are_named=title == "Parameters")
        else:
            yield fenced(body)
    if examples:
        yield "**Examples**"
        yield fenced(examples)


def paragraphs(entry: Entry) -> Iterator[str]:
    yield f"## {entry.heading}"
    if is_called_by_users(entry):
        yield signature(entry.name, entry.value)
    yield from described(entry.value, entry.attributes())
    for name, method in entry.methods().items():
        yield f"### {entry.heading}.{name}".replace("__", r"\_\_")
        yield signature(f"{entry.heading}.{name}", method)
        yield from described(method, {})


def is_called_by_users(entry: Entry) -> bool:
    """False for a class that users only receive or catch, whose constructor is not public."""
    received = (montestudy.Results, montestudy.Cell, montestudy.Estimate, montestudy.Check)
    is_error = inspect.isclass(entry.value) and issubclass(entry.value, BaseException)
    return entry.is_importable and entry.value not in received and not is_error


def markdown(*parts: str) -> str:
    return "\n\n".join(part for part in (NOTICE, *parts) if part) + "\n"


def topic_page(topic: Topic) -> str:
    body = [paragraph for entry in topic.entries for paragraph in paragraphs(entry)]
    introduction = f"{topic.introduction} The [index](../api.md) lists all public names."
    return markdown(f"# API: {topic.title}", introduction, *body)


def index_page(by_page: dict[str, Topic]) -> str:
    parts = [
        "# API reference",
        "These are the public names. Anything else may change between releases. In Python, "
        "`help(NAME)`\nshows the same text. For a first study, read the [tutorial](tutorial.md).",
        "Import them from `montestudy`, and the models from `montestudy.models`. A second package, "
        "`montereport`,\nreads results and never runs a study. It has its own `load` and two "
        "exceptions, and shares the names\nfor results and claims with `montestudy`.",
    ]
    for page, topic in by_page.items():
        rows = ["| Name | Summary |", "|---|---|"]
        for entry in topic.entries:
            summary = " ".join(sections(entry.value)[""].split("\n\n")[0].split())
            anchor = entry.heading.lower().replace(".", "")
            if any(other.heading.lower() == anchor for other in entries_before(entry, topic)):
                anchor += "-1"  # as for Grid, after grid
            rows.append(row(f"[`{entry.heading}`](api/{page}.md#{anchor})", summary))
        parts += [f"## [{topic.title}](api/{page}.md)", "\n".join(rows)]
    return markdown(*parts)


def entries_before(entry: Entry, topic: Topic) -> list[Entry]:
    return topic.entries[: topic.entries.index(entry)]


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def option_table(command: Any) -> str:
    rows = []
    for option in command.params:
        if option.param_type_name != "option" or option.hidden:
            continue
        usage = option.opts[0] if option.is_flag else f"{option.opts[0]} {option.metavar}"
        meaning = option.help or ""
        if option.required:
            meaning += " Required."
        elif option.default is not None and not option.is_flag:
            meaning += f" Default: `{option.default}`."
        rows.append(row(f"`{usage}`", meaning))
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows]) if rows else ""


def commands_page() -> str:
    program: Any = typer.main.get_command(cli.app)
    overview, details = ["| Command | Summary |", "|---|---|"], []
    for name, command in program.commands.items():
        text = inspect.cleandoc(command.help).replace("\b\n", "")
        first_sentence = re.split(r"(?<=\.)\s", " ".join(text.split()))[0]
        overview.append(row(f"[`study {name}`](#study-{name})", first_sentence))
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        usage = " ".join(["study", name, *arguments])
        details += [f"## study {name}", f"```text\n{usage}\n```", text, option_table(command)]
    return markdown(
        "# Command reference",
        "`study COMMAND --help` prints the same text as this page. `NAME` is the name of a "
        "built-in study, or\nof one that has results. `FILE.py` is a file that declares a study. "
        "With no name, most commands\ntake every built-in study.",
        "The exit status is 0 on success, and 2 for wrong usage or input. It is 1 if a run, a "
        "report or a\nreplayed method failed, or if `study check` or `study verify` finds a fault.",
        option_table(program),
        "\n".join(overview),
        *details,
    )


def pages() -> dict[Path, str]:
    by_page = topics()
    texts = {DOCS / "api" / f"{page}.md": topic_page(topic) for page, topic in by_page.items()}
    return {DOCS / "api.md": index_page(by_page), DOCS / "commands.md": commands_page(), **texts}


if __name__ == "__main__":
    (DOCS / "api").mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
