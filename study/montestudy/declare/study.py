"""The declaration of a study."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

from montestudy.declare import design, families, signatures
from montestudy.declare.checks import check_study, whole
from montestudy.declare.design import Scenario
from montestudy.declare.signatures import Function
from montestudy.errors import unknown


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """A simulation study: scenarios, a way to draw data, methods, and what theory predicts.

    All arguments are keywords, and a study cannot be changed once it is made. Each function
    receives the factors that its signature names, or all of them with `**kwargs`. Any other
    parameter needs a default. A function that may name `method` may also name the parameters of
    `vary`. Most mistakes raise `InputError` at once.

    Parameters
    ----------
    name : str
        Names the results folder, and keys the random streams. Use up to 100 letters, digits, `-`
        and `_`, starting with a letter or a digit.
    draw : callable
        `draw(rng, ...)` returns one data set, of any type. Take every random number from `rng`.
    methods : dict
        From a name to `method(data, ...)`, or to a family that `vary` made. A method returns one
        number, which is called `estimate`, or a dict of outcomes: numbers, vectors and text. The
        names `se`, `df`, `lower`, `upper` and `p_value` go with `estimate`, and `x_se` and so on
        with another outcome `x`. A method that names `rng` gets a random stream of its own.
    scenarios : Grid or list of dict, optional
        The levels of the factors in each scenario, usually from `grid` or `space`. By default
        there is one scenario, with no factor.
    aim : str, optional
        The question that the study asks. The report opens with it.
    labels : dict, optional
        What a reader sees in place of the name of a factor, level, method, outcome or measure. A
        label may hold maths between `$` signs.
    reps : int or callable, default 1000
        The number of replicates in each scenario, or a function of factors that gives it.
    seed : int, default 1
        The seed from which all random streams are derived.
    setup : callable, optional
        `setup(rng, ...)` runs once for each combination of the factors that it names, and returns
        a dict, which is stored. Other functions may name its keys as they name factors, except
        for `reps`, `block`, `skip` and `validate`. See `calibrate` and `expectation`.
    stages : dict, optional
        From a name to `stage(data, ...)`, a step that several methods share. It runs once for each
        replicate. A method, `evaluate` or a later stage gets a copy of its result by naming it.
    batched : bool, default False
        If true, `draw(rng, size, ...)` stacks `size` data sets along axis 0, and each method
        returns arrays with a row for each. A row must not depend on the other data sets.
    block : int or callable, default 250
        The `size` of a batch, or a function of the factors that are not shared. Changing it
        changes the draws.
    shared : list of str, optional
        Factors that are left out of the key of the random stream. Scenarios that differ only in
        these use the same random numbers, so comparisons between them are paired.
    inputs : list of path, optional
        Data files, by their paths from the working folder. A bundle includes them, and a change
        to one recomputes the study. Files that Python opens are noticed without being listed.
    validate : callable, optional
        A function of factors that raises `InputError` for a scenario that makes no sense.
    skip : callable, optional
        A function of factors and `method`. Where it is true, the method is not run.
    timeout : float, optional
        The most seconds that one call of a method or of `draw` may take. A longer call is stopped,
        and recorded as an error.
    evaluate : callable, optional
        `evaluate(output, data, ...)` turns whatever a method returns, such as a fitted model, into
        outcomes. It may name `method` and `rng`. Its `rng` is the same after every method.
    keep_outputs : bool, default False
        Store what the methods return, so that a change to `evaluate` fits nothing again.
    truth : float, Estimate, callable or dict, optional
        The true value, from which bias, MSE and coverage follow. A number applies to `estimate`,
        or to a method's only outcome. A function may name factors, `method` and `outcome`, and
        returns None where there is no truth. A function that names `data` gives each replicate
        its own truth. A dict holds any of these by method, by outcome or by a vector's label. The
        error of an `Estimate` counts in the MCSE of the measures that use it.
    theory : callable, optional
        A function of factors, `method` and `outcome` that returns the known values of measures,
        such as `{"variance": 1 / n}`. Tables and plots show them beside the estimates.
    level : float, default 0.95
        The confidence level of the methods' intervals. Tests are at 1 − `level`.
    null : float, default 0
        The value that an interval must exclude to count as a rejection.
    null_holds : callable, optional
        A function of factors, `method` and `outcome` that says where the null hypothesis holds.
        By default it holds where the truth equals `null`.
    alpha : list of float, optional
        More significance levels. `[0.01]` adds measures such as `power_0.01`.
    exclude : rule, Exclude or list, optional
        Replicates to leave out of the analysis, such as fits that did not converge. See `Exclude`.
    better : dict, optional
        From an outcome to `"lower"`, `"higher"` or a target value. It adds the measure
        `share_best`, and tells a report which method wins.
    control_variates : dict, optional
        From an outcome to its known mean, or to a function of factors and `method` that gives it.
        Averages of other outcomes are adjusted by these, which makes them more precise.
    reference : str, optional
        The method that the others are compared with. The default is the first of `methods`, but
        then the table of contrasts has every pair, if there are up to ten methods.
    baseline : dict, optional
        Levels such as `{"eps": 0}`. Each scenario is contrasted with the one that differs from it
        only in having these levels.
    quantiles : list of float, optional
        Probabilities. `[0.5, 0.9]` adds the measures `q50` and `q90`.
    measures : dict, optional
        From a name to a measure of your own: a function of a `Cell`, or a `Measure`.
    main : str or (str, str), optional
        The measure, or the outcome and measure, that the report opens with and that `mcse` aims
        at. The default is the bias. Without a truth, it is the mean of the first outcome in
        `better`, or the power of a lone `p_value`.
    claims : Claims, optional
        Statements for the simulation to support or contradict.
    exhibits : dict, optional
        From a name to a function that returns a table, such as an example data set. It may name
        `rng` and `scenarios`. The tables are stored with the results.

    Attributes
    ----------
    factors : list of str
        The names of the factors.

    Examples
    --------
    >>> import numpy as np
    >>> import montestudy
    >>> study = montestudy.Study(
    ...     name="location",
    ...     scenarios=montestudy.grid(n=[10, 100]),
    ...     draw=lambda rng, n: rng.normal(size=n),
    ...     methods={"mean": np.mean, "median": np.median},
    ...     truth=0.0,
    ...     reps=200,
    ... )
    >>> results = montestudy.run(study, jobs=1, quiet=True)
    >>> print(results.at(n=10, method="mean").measure("mse"))
    0.1... ± 0.0...
    """

    name: str
    draw: Function
    methods: Mapping[str, Any]  # functions or families, which become their members
    scenarios: Sequence[Scenario] = field(default_factory=design.grid)
    aim: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    reps: int | Function = 1000
    seed: int = 1
    # How data are drawn
    setup: Function | None = None
    stages: Mapping[str, Function] = field(default_factory=dict)
    batched: bool = False
    block: int | Function = 250
    shared: Sequence[str] = ()
    inputs: Sequence[str | Path] = ()
    validate: Function | None = None
    skip: Function | None = None
    timeout: float | None = None
    evaluate: Function | None = None
    keep_outputs: bool = False
    # How results are judged
    truth: Any = None
    theory: Function | None = None
    level: float = 0.95
    null: float = 0.0
    null_holds: Function | None = None
    alpha: Sequence[float] = ()
    exclude: Any = ()
    better: Mapping[str, Any] = field(default_factory=dict)
    control_variates: Mapping[str, Any] = field(default_factory=dict)
    reference: str | None = None
    baseline: Mapping[str, Any] | None = None
    quantiles: Sequence[float] = ()
    measures: Mapping[str, Function] = field(default_factory=dict)
    main: str | tuple[str, str] | None = None
    claims: Sequence[Any] = ()
    exhibits: Mapping[str, Function] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "scenarios", design.normalise(self.scenarios))
        for name in ("shared", "inputs"):
            if isinstance(getattr(self, name), str | Path):
                object.__setattr__(self, name, [getattr(self, name)])
        if isinstance(self.alpha, Real):
            object.__setattr__(self, "alpha", [self.alpha])
        if isinstance(self.methods, Mapping):
            object.__setattr__(self, "methods", families.expand(self.methods))
        if hasattr(self.draw, "as_draw"):  # a function in R
            object.__setattr__(self, "draw", self.draw.as_draw(bool(self.batched)))
        check_study(self)

    def __fingerprint__(self, _: object) -> str:
        """Code that looks up globals by name reaches the study, which is no input to a method."""
        return "a study"

    @property
    def stream_name(self) -> str:
        # The name that is part of the seed. A comparison keeps it when its folder gets a number.
        return self.name

    @property
    def factors(self) -> list[str]:
        """The names of the factors."""
        return list(self.scenarios[0])

    @cached_property
    def parameters(self) -> dict[str, dict[str, Any]]:
        """Those that `vary` sets, each with its level in the methods that have it."""
        return families.columns(self.methods, self.factors)

    @property
    def names(self) -> list[str]:
        """What a function of one method in one scenario may ask for."""
        return [*self.factors, "method", *self.parameters]

    @cached_property
    def families(self) -> dict[str, str]:
        """Of each method. One that `vary` did not make is its own."""
        return {name: families.family_of(name, method) for name, method in self.methods.items()}

    def about(self, method: str) -> dict[str, Any]:
        """Its name, and the level of every parameter, with None for those that it lacks."""
        levels = families.levels_of(self.methods[method])
        return {"method": method} | {name: levels.get(name) for name in self.parameters}

    @cached_property
    def setup_factors(self) -> list[str]:
        names = (
            signatures.requested(self.setup, [*self.factors, "rng"], "setup") if self.setup else []
        )
        return [name for name in self.factors if name in names]

    def stages_behind(self, *functions: Function | None) -> list[str]:
        """The stages that some functions name, and those that these name in turn, in order."""
        needed = {x for f in functions if f for x in signatures.among_parameters(f, self.stages)}
        for name in reversed(list(self.stages)):
            if name in needed:
                needed.update(signatures.among_parameters(self.stages[name], self.stages))
        return [name for name in self.stages if name in needed]

    def reps_in(self, scenarios: Sequence[Scenario]) -> list[int]:
        if not callable(self.reps):
            return [whole("reps", self.reps, 1)] * len(scenarios)
        reps = signatures.adapt(self.reps, self.factors, "reps")
        return [whole(f"reps at {design.label(at)}", reps(at), 1) for at in scenarios]

    def truths_of_data(self, method: str) -> dict[str, Function]:
        all_names = {*self.methods, *self.families.values()}
        own_names = [method, self.families[method]]
        return signatures.truths_of_data(self.truth, self.factors, own_names, all_names)

    def replace(self, **changes: Any) -> "Study":
        """Copy the study, with other values for some arguments.

        Parameters
        ----------
        **changes
            Any arguments of `Study`.

        Returns
        -------
        Study

        Examples
        --------
        >>> from montestudy import Study
        >>> study = Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
        >>> study.replace(reps=50).reps
        50
        """
        return dataclasses.replace(self, **changes)

    def with_levels(self, **levels: Any) -> "Study":
        """Copy the study, with other levels of some factors, as `--set` does.

        Parameters
        ----------
        **levels
            For a factor, or a parameter of `vary`, a level or a list of them. They are crossed
            with each combination of the other factors that the design has.

        Returns
        -------
        Study

        Examples
        --------
        >>> from montestudy import Study, grid
        >>> study = Study(
        ...     name="u", scenarios=grid(n=5), draw=lambda rng, n: rng.random(n), methods={"a": sum}
        ... )
        >>> study.with_levels(n=[10, 20]).scenarios
        [{'n': 10}, {'n': 20}]
        """
        methods = dict(self.methods)
        for name in [name for name in levels if name in self.parameters]:
            methods = families.with_levels(methods, name, levels.pop(name))
        return self.with_parts(methods, scenarios=design.override(self.scenarios, levels))

    def with_methods(self, *keep: str, **add: Any) -> "Study":
        """Copy the study, with fewer methods or with more.

        Parameters
        ----------
        *keep : str
            The methods to keep. If none is named, all are kept. The name of a family stands for
            all its members.
        **add
            Methods or families to add, by name.

        Returns
        -------
        Study

        Examples
        --------
        >>> from montestudy import Study
        >>> study = Study(name="u", draw=lambda rng: rng.random(5), methods={"a": min, "b": max})
        >>> list(study.with_methods("a", total=sum).methods)
        ['a', 'total']
        """
        kept: list[str] = []
        for name in keep or self.methods:
            members = [m for m, family in self.families.items() if name in (m, family)]
            if not members:
                raise unknown(
                    "method", name, dict.fromkeys([*self.families.values(), *self.methods])
                )
            kept += [m for m in members if m in add or self.families[m] not in add]
        return self.with_parts(families.expand({name: self.methods[name] for name in kept} | add))

    def with_parts(self, methods: Mapping[str, Function], **changes: Any) -> "Study":
        """Other methods, and no mention of those that are gone."""
        kept_families = (families.family_of(*pair) for pair in methods.items())
        gone = {*self.methods, *self.families.values()} - {*methods, *kept_families}
        truth = self.truth
        if isinstance(truth, Mapping):
            truth = {key: value for key, value in truth.items() if key not in gone}
        reference = self.reference if self.reference in methods else None
        return self.replace(methods=methods, reference=reference, truth=truth, **changes)
