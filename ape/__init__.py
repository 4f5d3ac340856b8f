"""APE, the Automatic Prompt Engineer: find the best prompt for a set of examples."""

import lazy_loader

# The names are listed in __init__.pyi. Each loads on first use, which keeps `import ape` quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
