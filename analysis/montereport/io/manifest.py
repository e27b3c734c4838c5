"""manifest.json: all that analysis and reports know about a run. data/README.md has the fields.

Every reader and writer of a manifest goes through this module.
"""

import json
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from montereport.errors import ResultsError
from montereport.io import outcomes
from montereport.io.outcomes import Outcome
from montereport.io.ranges import Interval

FORMAT = 3
EDITION = 3  # of the book. Raise it when a chapter needs a cell or an exhibit that is new
FILE = "manifest.json"
PLAIN = dict.fromkeys(["plain_value", "plain_mcse", "precision_gain"], float)  # with controls

Place = tuple[int, str]  # of a cell: the index of its scenario, and its method
Level = bool | int | float | str
Better = Literal["lower", "higher"] | float | None


class Wild(Struct):
    """The wild estimates and standard errors of one cell, and the wildest of them."""

    outcomes: list[str]
    count: int  # of replicates
    column: str
    rep: int
    value: float
    usual: float


class Variant(Struct):
    """A method that is one of a family."""

    family: str
    levels: dict[str, Any]  # of its parameters


class Scenario(Struct, kw_only=True):
    levels: dict[str, Any]
    number: int | None = None  # its place among the study's scenarios as they were declared
    reps: int
    block: int = 1
    keys: dict[str, str] = {}  # of each method's stored work
    skips: list[str] = []
    lacks: dict[str, list[str]] = {}
    truth: dict[str, dict[str, float]] = {}  # by method and outcome
    truth_errors: dict[str, dict[str, dict[str, float]]] = {}  # if it is simulated, by their source
    structure: dict[str, int] = {}  # for each method, a place in `Manifest.structures`
    null_holds: dict[str, dict[str, bool]] = {}  # by method and test, where no truth says so
    wild: dict[str, Wild] = {}  # by method
    controls: dict[str, dict[str, float]] = {}  # the known means, by method and outcome


class SetupValue(Struct):
    """One thing that `setup` returned: a number, or else words for it."""

    levels: dict[str, Any]  # of the factors that setup names
    name: str
    value: float | None = None
    mcse: float | None = None
    text: str = ""


class Protocol(Struct):
    """What a study was planned to be. `io.protocol` keeps these."""

    written: str
    document: str  # the name of its file
    checksum: str
    had_results: bool  # the study had been run by then
    mcse: float | None
    planned: dict[str, Any]  # the design and the analysis, as `protocol.facts` gives them
    others: list[tuple[str, str, str]] = []  # the document, time and checksum of each other one


class Precision(Struct):
    mcse: float
    max_reps: int


class OwnMeasure(Struct):
    """A measure that the study declares. Its function is not stored."""

    label: str
    better: Better
    meaning: str
    of_each_outcome: bool


class Imported(Struct):
    """Where a table that another tool made came from."""

    source: str
    digest: str | None
    rows: int
    columns: dict[str, Any]
    paired: bool
    notes: list[str]
    content: str = ""


class Dependencies(Struct, kw_only=True):
    """Digests of what a run depended on. Its results are stale when these differ from today's."""

    methods: dict[str, dict[str, str]] = {}  # each thing in a method's keys, as a message names it
    setup: dict[str, str] = {}
    levels: dict[str, str] = {}  # of those that stand for a value or a formula
    design: str = ""  # as declared
    declared_seed: int | None = None
    analysis: str = ""
    analysis_code: dict[str, str] = {}  # of each function in it
    sources: dict[str, str] = {}  # the study's code, by path
    inputs: dict[str, str] = {}  # the files that it declares
    reads: dict[str, str] = {}  # the files that it was seen to read
    variables: dict[str, str] = {}  # of the environment
    packages: dict[str, str] = {}  # the version of each installed package behind it
    tables: str = ""  # of everything that went into the tables


# The manifest is one flat record. Its fields are declared in four groups.


class _Design(Struct, kw_only=True):
    """What was simulated."""

    format: int = FORMAT
    name: str
    seed: int | None = None
    reps: int
    precision: Precision | None = None
    methods: list[str]
    variants: dict[str, Variant] = {}
    factors: dict[str, list[Any]]
    ranges: dict[str, Interval] = {}  # of the factors that a space fills
    scenarios: list[Scenario]
    setup: list[SetupValue] = []
    stages: dict[str, list[str]] = {}  # each with the methods that need it
    batched: bool = False
    shared: list[str] = []
    timeout: float | None = None
    as_declared: bool = True  # no option changed the scenarios or the methods


class _Analysis(_Design, kw_only=True):
    """How the study asks for its replicates to be analysed and shown."""

    aim: str = ""
    labels: dict[str, str] = {}
    prose: dict[str, str] = {}  # the docstrings of `setup`, `draw` and `evaluate`
    method_prose: dict[str, str] = {}  # by family or stage
    declared_truth: Any = None  # if it is plain numbers
    level: float = 0.95
    null: float = 0.0
    alpha: list[float] = []
    better: dict[str, Better] = {}  # by outcome
    exclusions: list[str] = []  # the rules, in words
    shown: list[Place] | None = None  # the cells of a view
    reference: str | None = None
    first_method: str | None = None  # as declared, whatever the order of --methods
    baseline: dict[str, Level] | None = None
    quantiles: list[float] = []
    main: tuple[str, str] = ("estimate", "mean")
    measures: dict[str, OwnMeasure] = {}
    exhibits: list[str] = []


class _Origin(_Analysis, kw_only=True):
    """Where the results came from, and how to get them again."""

    file: str | None = None
    folder: str | None = None  # where the results were put
    built_in: bool = False
    imported: Imported | None = None
    command: str | None = None
    protocol: Protocol | None = None
    code: str = ""
    helpers: dict[str, str] = {}  # the code in the user's other files, by name
    libraries: dict[str, str] = {}
    montestudy: str = ""
    edition: int = 1
    machine: str = field(default_factory=lambda: f"{platform.system()} {platform.machine()}")
    dependencies: Dependencies = field(default_factory=Dependencies)


class Manifest(_Origin, kw_only=True):
    """The three groups above, which are known before a run, and what the run found."""

    structures: list[list[Outcome]] = []
    outcomes: dict[str, list[str]] = {}  # the columns of each method
    vectors: list[str] = []
    warnings: list[str] = []
    refuted: list[str] = []  # control variates whose declared mean some cell contradicts
    timing: dict[str, Any] = {}
    files: dict[str, str] = {}  # a checksum of each table

    @property
    def reference_method(self) -> str:
        """The method that precision is relative to: `reference`, or else the first declared.

        Where no order was declared, as in another tool's table, it is the first by name.
        """
        first = self.first_method if self.first_method in self.methods else None
        return self.reference or first or min(self.methods)

    @property
    def test_level(self) -> float:
        return round(1 - self.level, 12)

    @property
    def parameters(self) -> dict[str, list[Any]]:
        """Those of the families of methods, each with its levels."""
        by_name: dict[str, dict[Any, None]] = {}
        for variant in self.variants.values():
            for name, level in variant.levels.items():
                by_name.setdefault(name, {})[level] = None
        return {name: list(levels) for name, levels in by_name.items()}

    @property
    def controls(self) -> list[str]:
        """The outcomes that are control variates anywhere."""
        means = (known for scenario in self.scenarios for known in scenario.controls.values())
        return list(dict.fromkeys(name for known in means for name in known))

    def variant(self, method: str) -> Variant:
        return self.variants.get(method) or Variant(method, {})

    @property
    def is_paired(self) -> bool:
        """Whether the methods of a scenario saw the same data in each replicate."""
        return self.imported is None or self.imported.paired

    @property
    def bounds(self) -> tuple[str, str]:
        """The names of the columns of intervals. A factor keeps its own, if it has one of these."""
        is_taken = "lower" in self.factors or "upper" in self.factors
        return ("mc_lower", "mc_upper") if is_taken else ("lower", "upper")

    def numbers(self) -> list[int]:
        """That of each scenario. Where none was recorded, it is the place in the tables."""
        return [k if x.number is None else x.number for k, x in enumerate(self.scenarios)]

    def methods_in(self, scenario: Scenario) -> list[str]:
        """In the order of the tables' rows."""
        return [name for name in sorted(self.methods) if name not in scenario.skips]

    def narrowed(self, places: list[Place]) -> "Manifest":
        """As if the study had had only these cells."""
        by_index: dict[int, set[str]] = {}
        for index, method in sorted(places):
            by_index.setdefault(index, set()).add(method)
        methods = [name for name in self.methods if any(name in own for own in by_index.values())]
        scenarios, numbers = [], self.numbers()
        for index, own in by_index.items():
            whole = self.scenarios[index]
            truth, wild = ({m: x[m] for m in x if m in own} for x in (whole.truth, whole.wild))
            skips = [name for name in methods if name not in own]
            changes = {"number": numbers[index], "skips": skips, "truth": truth, "wild": wild}
            scenarios.append(msgspec.structs.replace(whole, **changes))
        used = {pair for scenario in scenarios for pair in scenario.levels.items()}
        factors = {f: [x for x in levels if (f, x) in used] for f, levels in self.factors.items()}
        return msgspec.structs.replace(
            self,
            scenarios=scenarios,
            methods=methods,
            variants={name: each for name, each in self.variants.items() if name in methods},
            factors=factors,
            ranges={f: x.filled_by(factors[f]) for f, x in self.ranges.items() if factors[f][1:]},
            reference=self.reference_method,
            shown=places,
        )

    def infer_structures(self) -> None:
        """For tables that state only their columns and vectors, as other tools' do."""
        by_scenario = []
        for scenario in self.scenarios:
            by_method = {}
            for method in self.methods_in(scenario):
                columns = {*self.outcomes[method]} - {*scenario.lacks.get(method, ())}
                by_method[method] = outcomes.from_names(columns, self.vectors)
            by_scenario.append(by_method)
        self.set_structures(by_scenario)

    def set_structures(self, by_scenario: Sequence[Mapping[str, list[Outcome]]]) -> None:
        """Record each scenario's outcomes by method, and the lists of names that follow."""
        places: dict[bytes, int] = {}
        columns: dict[str, dict[str, Outcome]] = {method: {} for method in sorted(self.methods)}
        self.structures = []
        for scenario, by_method in zip(self.scenarios, by_scenario, strict=True):
            for method, structure in by_method.items():
                place = places.setdefault(msgspec.json.encode(structure), len(places))
                if place == len(self.structures):
                    self.structures.append(structure)
                scenario.structure[method] = place
                columns[method] |= {
                    outcome.name: outcome for outcome in structure if outcome.is_column
                }
        self.outcomes = {
            method: [outcome.name for outcome in outcomes.in_order(own.values())]
            for method, own in columns.items()
        }
        every = [outcome for structure in self.structures for outcome in structure]
        self.vectors = sorted({outcome.name for outcome in every if outcome.kind == "vector"})
        for scenario, by_method in zip(self.scenarios, by_scenario, strict=True):
            for method, structure in by_method.items():
                has = {outcome.name for outcome in structure}
                if lacks := [name for name in self.outcomes[method] if name not in has]:
                    scenario.lacks[method] = lacks


def contents(record: Manifest) -> dict[str, Any]:
    """A manifest as its file holds it."""
    return json.loads(encode(record))


def encode(record: Manifest) -> bytes:
    """Python's own JSON, since a level may be infinite."""
    fields = msgspec.to_builtins(record)
    if fields.get("imported") is None:
        fields.pop("imported", None)
    return json.dumps(fields, indent=1).encode()


def write(folder: Path, manifest: Manifest) -> None:
    (folder / FILE).write_bytes(encode(manifest))


def check_format(fields: Any, folder: Path) -> None:
    number = fields.get("format", FORMAT) if isinstance(fields, dict) else FORMAT
    if number not in range(1, FORMAT + 1):
        raise ResultsError(
            f"{folder} has results format {number}, and this version of montestudy reads formats "
            f"up to {FORMAT}. Upgrade montestudy, or use another folder."
        )
