"""What the commands print."""

import math
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from montereport.present import averages, fonts, remarks
from montereport.present.frames import Frame, with_null_points, worth_showing
from montereport.present.naming import Names
from montereport.results import Results
from montereport.stats import claims, hypothesis_tests
from montereport.stats.claims import FEWEST_REPS, INCONCLUSIVE
from montereport.stats.measures import reference_of
from montereport.stats.rounding import beside, plain, shown, with_mcse
from montestudy.declare.design import label
from montestudy.engine.tracebacks import explain
from montestudy.errors import unknown
from montestudy.runs.publish import PARTIAL
from montestudy.runs.replay import Replay
from montestudy.runs.scheduler import size_in_words
from montestudy.runs.verify import ROUNDING, Verification

MOST_PLANNED = 60  # scenarios that a plan lists


def notes(lines: Iterable[str]) -> None:
    for line in lines:
        print(f"note: {line}", file=sys.stderr)


def summary(results: Results, measures: Sequence[str] | None = None) -> None:
    """One table for each outcome and measure, with a row a scenario and a column a method."""
    factors = [name for name, levels in results.factors.items() if len(levels) > 1]
    fixed = {name: levels[0] for name, levels in results.factors.items() if len(levels) == 1}
    for name, interval in results.record.ranges.items():
        if interval != results.data.manifest.ranges[name]:
            fixed[name] = f"{shown(interval.low)}..{shown(interval.high)}"
    print(f"{results.name}{f' ({label(fixed)})' if fixed else ''}: value ± MCSE [theory]")
    for remark in results.record.warnings:
        if remark.startswith(PARTIAL):
            print(remark)
    for about in (
        remarks.on_exclusions,
        remarks.on_controls,
        remarks.on_simulated_truth,
        remarks.on_ranks,
    ):
        if remark := about(results):
            print(textwrap.fill(remark, 100))
    rows = _rows(results, measures)
    if averages.is_space(names := Names(results)):
        print(textwrap.fill(averages.MEANING, 100))
        numbered = with_null_points(results, results.with_scenario_index(pd.DataFrame(rows)))
        frame = averages.AveragedFrame(Frame(names, numbered[~numbered.is_null]))
        bounds = dict(zip(("lower", "upper"), results.record.bounds, strict=True))
        factors, rows = ["factor", "level"], frame.rows.rename(columns=bounds).to_dict("records")
    levels = {
        name: results.measures[name].target
        for name in hypothesis_tests.names(results.record).values()
    }
    notes = list(dict.fromkeys(row["note"] for row in rows if pd.notna(row["note"])))
    tables: dict[tuple[str, str], dict[tuple[Any, ...], dict[str, str]]] = {}
    for row in rows:
        text = with_mcse(row["value"], row["mcse"])
        text += "" if np.isnan(row["theory"]) else f" [{plain(row['theory'])}]"
        if pd.notna(gain := row.get("precision_gain")):
            text += f" (plain {with_mcse(row['plain_value'], row['plain_mcse'])}, gain {gain:.3g})"
        text += f" ({row['n_failed']:,} left out)" if row["n_failed"] else ""
        text += f" *{notes.index(row['note']) + 1}" if pd.notna(row["note"]) else ""
        if (level := levels.get(row["measure"])) is not None:
            lower, upper = (row[bound] for bound in results.record.bounds)
            text += f" > {level:g}" if lower > level else f" < {level:g}" if upper < level else ""
        table = tables.setdefault((row["outcome"], row["measure"]), {})
        table.setdefault(tuple(row[name] for name in factors), {})[row["method"]] = text
    for (outcome, measure), table in tables.items():
        methods = list(dict.fromkeys([*results.methods, *(m for x in table.values() for m in x)]))
        methods = [m for m in methods if any(m in cells for cells in table.values())]
        lines = [
            [*map(str, at), *(cells.get(m, "") for m in methods)] for at, cells in table.items()
        ]
        reference = reference_of(measure, results.record)
        print(f"\n{outcome}: {measure}{f' against {reference}' if reference else ''}")
        _print_table([[*factors, *methods], *lines])
    if levels.keys() & {measure for _, measure in tables}:
        print("\n> and <: the 95% interval of a type I error leaves out its level")
    for number, note in enumerate(notes, 1):
        print(f"\n*{number} {note}")
    print()


def _rows(results: Results, measures: Sequence[str] | None) -> list[dict[Any, Any]]:
    rows = worth_showing(results).to_dict("records")
    if measures is None:
        return rows
    timing = results.timing.rename(columns={"seconds": "value"})
    usual = {"outcome": "time", "measure": "seconds", "theory": np.nan, "n_failed": 0, "note": None}
    rows += timing.assign(**usual).to_dict("records")
    known = dict.fromkeys(row["measure"] for row in rows)
    for name in (name for name in measures if name not in known):
        raise unknown("measure", name, known)
    return [row for row in rows if row["measure"] in measures]


def plan(table: pd.DataFrame, mcse: float | None) -> None:
    factors = list(table.columns[: list(table.columns).index("reps")])
    rows = table.to_dict("records")
    columns = {name: [str(row[name]) for row in rows] for name in factors}
    columns["replicates"] = [f"{row['reps']:,}" for row in rows]
    columns["MCSE"] = [plain(row["mcse"], 2) if row["mcse"] > 0 else "" for row in rows]
    if mcse:
        columns[f"needed for {plain(mcse)}"] = [
            *map(_needed, table.reps_needed, table.reps_needed_mcse)
        ]
    columns["time"] = [_duration(x) if x > 0 else "" for x in table.seconds]
    if table.failures.any():
        columns["failures"] = list(table.failures)
    lines = [*map(list, zip(*columns.values(), strict=True))]
    if len(lines) > MOST_PLANNED:
        by_need = table.reps_needed if mcse else table.mcse
        lines = [lines[k] for k in sorted(np.argsort(-by_need.fillna(0).to_numpy())[:MOST_PLANNED])]
        print(f"These are the {MOST_PLANNED} least precise of {len(table):,} scenarios.")
    _print_table([list(columns), *lines])
    which = "the replicates that are needed" if mcse else "these replicates"
    print(
        f"\nWith {which}, the run takes about {_duration(table.seconds.sum())} on this machine, "
        f"and {size_in_words(table['bytes'].sum())} of disk."
    )
    notes(dict.fromkeys(table.note.dropna()))


def _needed(reps: float, mcse: float) -> str:
    if not mcse > 0:
        return "" if math.isnan(reps) else f"{reps:,.0f}"
    unit = 10 ** max(math.floor(math.log10(mcse)) - 1, 0)
    return f"{round(reps / unit) * unit:,} ± {math.ceil(mcse / unit) * unit:,}"


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{plain(seconds / size, 2)} {unit}"
    return f"{plain(seconds, 2)} s"


def solutions(table: pd.DataFrame, factor: str) -> None:
    """The share that failed is shown if any fit did. Each row's note follows the table."""
    columns = list(table.columns)
    others = columns[: columns.index("method") + 1]
    lower, upper = columns[columns.index(factor) + 1 :][:2]
    rows = table.to_dict("records")
    lines = [[*others, factor, "95% interval", "replicates", "share failed"]]
    for row in rows:
        width = (row[upper] - row[lower]) / 4
        level, low, high = (beside(row[name], width) for name in (factor, lower, upper))
        interval = "" if np.isnan(row[lower]) else f"{low} to {high}"
        failed = with_mcse(row["share_failed"], row["share_failed_mcse"])
        names = (str(row[name]) for name in others)
        lines.append([*names, level, interval, f"{row['n_reps']:,}", failed])
    _print_table(lines if table.share_failed.any() else [line[:-1] for line in lines])
    noted = (row for row in rows if isinstance(row["note"], str))
    notes(f"{label({name: row[name] for name in others})}: {row['note']}" for row in noted)


def found(table: pd.DataFrame, measure: str) -> None:
    """The scenarios that a search chose, each with its value from fresh replicates."""
    columns, rows = list(table.columns), table.to_dict("records")
    levels, others = (
        columns[: columns.index(name) + k] for name, k in (("value", 0), ("method", 1))
    )
    lines = [[*levels, f"{measure} ± MCSE", "replicates", "share failed"]]
    for row in rows:
        texts = ["" if pd.isna(row[name]) else shown(row[name]) for name in levels]
        failed = with_mcse(row["share_failed"], row["share_failed_mcse"])
        lines.append([*texts, with_mcse(row["value"], row["mcse"]), f"{row['n_reps']:,}", failed])
    _print_table(lines if table.share_failed.any() else [line[:-1] for line in lines])
    noted = (row for row in rows if isinstance(row["note"], str))
    notes(f"{label({name: row[name] for name in others})}: {row['note']}" for row in noted)


def shares(table: pd.DataFrame, title: str) -> None:
    """A row for each term, and a column for each method."""
    print(f"{title}: share of its variation between scenarios ± MCSE\n")
    values = map(with_mcse, table.share, table.mcse.clip(lower=0.0003))
    texts = dict(zip(zip(table.term, table.method, strict=True), values, strict=True))
    terms = table.groupby("term", sort=False).share.max().sort_values(ascending=False).index
    methods = list(dict.fromkeys(table.method))
    lines = [[term, *(texts.get((term, method), "") for method in methods)] for term in terms]
    _print_table([["term", *methods], *lines])
    noted = table.dropna(subset="note").drop_duplicates("method")
    notes(f"{', '.join(rows.method)}: {note}" for note, rows in noted.groupby("note", sort=False))


def comparison(results: Results) -> None:
    """What was done with the table, then the learning curves and one paired difference."""
    classes, columns = results.exhibits["classes"], results.exhibits["columns"]
    notes(results.exhibits["notes"].note)
    used = classes[classes.used].itertuples()
    print(f"Classes: {', '.join(f'{row.label} ({row.rows:,} rows)' for row in used)}")
    sizes = classes.rows[classes.used]
    guessing = 1 - sizes.max() / sizes.sum()
    print(f"Always guessing the commonest class has a test error of {guessing:.4f}.")
    for (kind, use), alike in columns.groupby(["kind", "use"]):
        text = f"{kind.capitalize()}, {use}: {', '.join(alike.column)}"
        print(textwrap.fill(text, 100, subsequent_indent="  "))
    for contamination in results.factors["contamination"]:
        lines = [["n", *results.methods, "logistic - lda (paired)"]]
        for n in results.factors["n"]:
            cells = results.cells(contamination=contamination, n=n)
            errors = {cell["method"]: cell.mean("test_error") for cell in cells}
            lines.append(list(map(str, [n, *errors.values(), errors["logistic"] - errors["lda"]])))
        print(f"\nTest error ± MCSE, contamination: {contamination}")
        _print_table(lines)
    print()
    for line in _fallbacks(results):
        print(textwrap.fill(line, 100, subsequent_indent="  "))
    print("These results are conditional on this table, and its Bayes loss is unknown.")


def _fallbacks(results: Results) -> Iterator[str]:
    """Where a method's estimate did not exist for clean rows, so that a stated rule stood in."""
    rows = results.summary.query("contamination == 'none' and measure == 'mean' and value > 0")
    for (method, flag), own in rows[rows.outcome.isin(["singular", "separated"])].groupby(
        ["method", "outcome"]
    ):
        effect = "a feature that gave the class decided it, and redundant ones were ignored"
        if method == "logistic":
            effect += ", unless the fit was also separated"
        if flag == "separated":
            effect = "no estimate exists, and a separating rule was scored"
            if "unconverged" not in results.record.outcomes[method]:  # there are two classes
                effect = "no estimate exists, and the maximum-margin rule was scored"
        elif method in ("qda", "naive_bayes"):
            effect = "all classes got the pooled covariance"
        shares = ", ".join(f"{row.value:.0%} at n = {row.n}" for row in own.itertuples())
        yield f"{method} was {flag} in some fits ({shares}). There {effect}."


def verification(result: Verification, most: int = 20) -> None:
    notes(result.notes)
    gap = (
        f" The largest relative gap is {result.rounding:.0e}." if result.verdict == ROUNDING else ""
    )
    compared = f"{result.rows:,} of {result.total:,} rows compared"
    if result.differences:
        compared += ", and these are the first differences"
    print(f"{result.verdict.capitalize()}: {compared}.{gap}")
    for difference in result.differences[:most]:
        print(f"  {difference}")
    if len(result.differences) > most:
        print(f"  and {len(result.differences) - most:,} more")


def check(studies: Sequence[Results], every: bool, strict: bool) -> bool:
    """Print the ledger of claims, and say whether all is as it should be."""
    counts: Counter[tuple[str, str]] = Counter()
    is_sound = True
    for results in studies:
        print(f"{results.name}{'' if len(results.claims) else ' declares no claims.'}")
        if excluded := remarks.on_exclusions(results):
            print(textwrap.fill(excluded, 100, initial_indent="  ", subsequent_indent="  "))
        if failed := results.failures.query("status == 'error'").n_reps.sum():
            print(f"  Replicates with an error: {failed:,}.")
        for claim in results.verdicts.itertuples():
            kind = claims.kind(claim)
            words = claim.statement if kind == "claim" else f"{kind.title()}: {claim.statement}"
            is_inconclusive = claim.verdict == INCONCLUSIVE
            fails = claim.fails or (strict and is_inconclusive)
            mark = "FAIL" if fails else "?" if is_inconclusive else "ok"
            start = f"  {mark:<5}{claim.verdict:<14}"
            print(textwrap.fill(words, 100, initial_indent=start, subsequent_indent=" " * 21))
            checks = results.claims[results.claims.statement == claim.statement]
            for row in checks.itertuples() if every else [claim]:
                among = f"{row.verdict}" if every else f"closest of {claim.n_checks}"
                suffix = f" ({among})" if claim.n_checks > 1 else ""
                print(f"{' ' * 23}{_evidence(row)}{suffix}")
                if row.verdict == INCONCLUSIVE and (reason := _why_inconclusive(row)):
                    print(f"{' ' * 23}{reason}")
            counts[kind, claim.verdict] += 1
            is_sound &= not fails
        print()
    totals = (
        f"{n} {kind}{'s' if n > 1 else ''} {verdict}"
        for (kind, verdict), n in sorted(counts.items())
    )
    print(", ".join(totals) or "No claims.")
    return is_sound


def replay(replayed: Replay) -> None:
    is_new = "" if replayed.is_in_last_run else " (the last run does not have it)"
    print(f"Replicate {replayed.rep} at {label(replayed.scenario)}{is_new}")
    given = {"setup": replayed.setup} if replayed.setup else {}
    given |= {"data": replayed.data} | {f"stage {name}": x for name, x in replayed.stages.items()}
    with np.printoptions(threshold=50, edgeitems=3):
        for name, value in given.items():
            print(f"\n{name}:\n{textwrap.indent(repr(value), '  ')}")
    for method, outcomes in replayed.outcomes.items():
        print(f"\n{method}:")
        for name, value in outcomes.items():
            print(f"  {name} = {value!r}")
        if method in replayed.warnings:
            print(f"  {replayed.warnings[method]}")
    for method, error in replayed.errors.items():
        print(f"\n{method} failed:\n{explain(error, print).text}")


def _evidence(row: Any) -> str:
    if np.isnan(row.theory):
        return str(row.check)
    theory = f"{row.relation} {beside(row.theory, row.mcse)}".removeprefix("= ")
    theory += f" within {plain(row.allowance, 2)}" if row.allowance else ""
    if isinstance(row.printed, str):
        printed, ours = claims.both_figures(row)
        return f"{ours}, published {printed}; {row.check}".rstrip("; ")
    return f"{with_mcse(row.estimate, row.mcse)}, theory {theory}; {row.check}".rstrip("; ")


def _why_inconclusive(row: Any) -> str:
    if np.isnan(row.theory):
        return "" if np.isnan(row.estimate) else "The theory has no value."
    lower, upper = row.lower, row.upper
    if np.isnan(lower) or np.isnan(upper):
        return ""
    if row.check.endswith(claims.UNDECIDED):
        return "Give them a fallback, or pass ignore_failures=True if the claim is about the rest."
    if np.isinf(lower) and np.isinf(upper):
        return f"The replicates do not bound it. Most checks need {FEWEST_REPS}, and some far more."
    if row.relation != "=" and not row.mcse and math.isclose(row.estimate, row.theory):
        return "It equals the bound, so it is on neither side."
    margin = "" if np.isnan(row.margin) else f", and the margin is {plain(row.margin)}"
    return f"It may be from {beside(lower, row.mcse)} to {beside(upper, row.mcse)}{margin}."


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(fonts.width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (x + " " * (width - fonts.width(x)) for x, width in zip(row, widths, strict=True))
        print("  " + "   ".join(padded).rstrip())
