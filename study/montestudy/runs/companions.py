"""Notice a standard error, df, bound or p-value that was meant for an estimate and misses it."""

from collections.abc import Collection, Iterator, Mapping

from montereport.io.outcomes import ROLES, Outcome, role_of

_SPELLINGS = {
    "se": ("se", "stderr", "std_err", "std_error", "bse", "SE"),
    "df": ("df", "dof", "df_resid"),
    "lower": ("lower", "low", "lo", "lwr", "lcl", "ci_lower"),
    "upper": ("upper", "high", "hi", "upr", "ucl", "ci_upper"),
    "p_value": ("p_value", "pvalue", "pval", "p_val", "pvalues", "p_values"),
}


def doubts(outcomes: Mapping[str, Outcome], with_truth: Collection[str]) -> Iterator[str]:
    """For the linked outcomes of one cell. Each continues "The method ..."."""
    for host in (each for each in outcomes.values() if not (each.whole or each.accompanies)):
        numbers = [outcomes[name] for name in host.parts if host.kind == "vector"] or [host]
        roles = {role for each in (host, *numbers) for role in each.companions}
        if len(roles & {"lower", "upper"}) == 1:
            yield (
                f"returns one bound for '{host.name}', which is ignored without the other. For a "
                "one-sided interval, make that one infinite."
            )
        if host.name in _SPELLINGS["p_value"][1:] and len(outcomes) == 1:
            yield f"returns '{host.name}'. If that is a p-value, call it 'p_value'."
            continue
        for role in ROLES:
            name = role if host.name == "estimate" else f"{host.name}_{role}"
            if name in outcomes and outcomes[name].kind == "vector":
                served = {each.companions.get(role) for each in numbers}
                if served != set(outcomes[name].parts):
                    yield f"returns '{name}' with other elements than '{host.name}' has."
            elif role not in roles and any(each.name in with_truth for each in numbers):
                strays = _strays(host.name, role, outcomes) if role != "df" or "se" in roles else []
                for stray in strays[:1]:
                    yield f"returns '{stray}'. If that goes with '{host.name}', call it '{name}'."


def _strays(host: str, role: str, outcomes: Mapping[str, Outcome]) -> list[str]:
    names = [
        name for word in _SPELLINGS[role] for name in (f"{host}_{word}", f"{word}_{host}", word)
    ]
    found = [name for name in names if name in outcomes and not outcomes[name].accompanies]
    return [name for name in found if role != "p_value" or role_of(name) is None]
