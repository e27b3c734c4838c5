"""Distributions, learners, losses and exact risk. Never imports the engine.

Each folder imports only from those before it: kernels/, learners/, problems/, risk/. The public
names are listed in `__init__.pyi`, and each is imported on first use.

A user's stored results are keyed by the bytecode of the models that their study reaches, and by
the global names in it. Editing such a function, renaming a name or an import alias that it uses,
or parting it from the other functions of its module makes those results stale. Moving a whole
module does not.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
