"""The names by which columns are known without an option: broom's, DeclareDesign's and our own."""

from typing import Any

from montestudy.imported.table import Table

Options = dict[str, list[Any]]  # what the user named for each role

_NAMES = {
    "estimate": ("estimate",),
    "p_value": ("p.value", "p_value"),
    "se": ("std.error", "std_error", "se"),
    "df": ("df",),
    "lower": ("conf.low", "conf_low", "lower"),
    "upper": ("conf.high", "conf_high", "upper"),
    "truth": ("truth",),
}
_OF_DECLAREDESIGN = {"truth": ("estimand",), "method": ("estimator",), "rep": ("sim_ID",)}
_FACTORS_OF_DECLAREDESIGN = ("design", "inquiry")
VALUES = (*_NAMES["estimate"], *_NAMES["p_value"])  # a table needs one of these


def fill_in(table: Table, given: Options) -> Options:
    """The options, with a column for each role that the user left open and that has one."""
    is_declaredesign = table.has("sim_ID") and table.has("estimator")
    taken = {x.casefold() for names in given.values() for y in names for x in str(y).split(",")}

    def free(names: tuple[str, ...]) -> list[str]:
        return [name for name in names if table.has(name) and name.casefold() not in taken]

    usual = _NAMES | (_OF_DECLAREDESIGN if is_declaredesign else {})
    options = given | {role: given[role] or free(names)[:1] for role, names in usual.items()}
    is_unusable = {
        "se": given["variance"] or not options["estimate"],
        "truth": not (options["estimate"] or given["lower"])
        or all(table.is_missing(x).all() for x in free(usual["truth"])),
        "df": not (options["estimate"] and (options["se"] or given["variance"])),
    }
    has_interval = options["estimate"] and options["lower"] and options["upper"]
    is_unusable |= dict.fromkeys(("lower", "upper"), not has_interval)
    options |= {role: given[role] for role in is_unusable if is_unusable[role]}
    if is_declaredesign:
        options["by"] = [*given["by"], *free(_FACTORS_OF_DECLAREDESIGN)]
    added = [
        f"--{role.replace('_', '-')} {','.join(names)}"
        for role, names in options.items()
        if names != given[role]
    ]
    if added:
        table.notes.append(f"The names of the columns gave {' '.join(added)}.")
    return options
