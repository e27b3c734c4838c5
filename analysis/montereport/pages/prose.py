"""Numbers for a sentence: as few digits as the point needs, with the MCSE a glance away."""

from montereport.present.markdown import Markdown, text
from montereport.stats.estimates import Estimate


def about(number: Estimate | float, places: int = 2, unit: str = "") -> Markdown:
    """Rounded, with the whole estimate a click away. One too rough for that shows its MCSE."""
    value = number.value if isinstance(number, Estimate) else number
    rounded = f"{value:z,.{places}f}{unit}".replace("-", "−")
    if not isinstance(number, Estimate):
        return Markdown(rounded)
    if not number.mcse <= 10**-places:
        return Markdown(f"({text(number)}){unit}" if unit else text(number))
    whole = repr(number).replace(" ±", f"{unit} ±") + unit
    return Markdown(f'[{rounded}]{{.estimate title="{whole}"}}')


def percent(share: Estimate | float, places: int = 0) -> Markdown:
    return about(100 * share, places, "%")
