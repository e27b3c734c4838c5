from . import catalog as catalog
from .analysis import Cell as Cell
from .analysis import Check as Check
from .analysis import Claims as Claims
from .analysis import Estimate as Estimate
from .analysis import Measure as Measure
from .analysis import Results as Results
from .analysis import above as above
from .analysis import below as below
from .analysis import equals as equals
from .analysis import export as export
from .analysis import figures as figures
from .analysis import slope as slope
from .api import compare as compare
from .api import load as load
from .api import prune as prune
from .api import replay as replay
from .api import report as report
from .api import run as run
from .api import status as status
from .api import summarise as summarise
from .engine.design import grid as grid
from .engine.levels import named as named
from .engine.study import Study as Study
from .errors import InputError as InputError
from .errors import RunError as RunError

__version__: str
